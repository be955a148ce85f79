import { hash } from 'node:crypto';

/** A seeded generator. It hashes a counter, so the sequences of two seeds are independent. */
export class Random {
  private drawCount = 0;

  constructor(private readonly seed: string) {}

  /** Returns an integer from 0 to `limit` - 1. */
  drawInteger(limit: number): number {
    return hash('sha256', `${this.seed} ${this.drawCount++}`, 'buffer').readUInt32BE() % limit;
  }

  /** Returns true in `percent` of 100 calls. */
  drawChance(percent: number): boolean {
    return this.drawInteger(100) < percent;
  }

  pickItem<const Item>(items: readonly Item[]): Item {
    return items[this.drawInteger(items.length)] as Item;
  }

  /** Returns a key of `weights`, with a probability that is proportional to its value. */
  pickKey<Key extends string>(weights: Partial<Record<Key, number>>): Key {
    const entries = Object.entries(weights) as [Key, number][];
    return this.pickItem(entries.flatMap(([key, weight]) => Array<Key>(weight).fill(key)));
  }

  shuffleItems<Item>(items: readonly Item[]): Item[] {
    const remaining = [...items];
    return items.flatMap(() => remaining.splice(this.drawInteger(remaining.length), 1));
  }
}
