export type Fault =
  | 'lose-reply'
  | 'timeout-before-commit'
  | 'timeout-after-commit'
  | 'unavailable'
  | 'cut-read'
  | 'drop-read'
  | 'stall-read';

/** The injected faults, in order. Each is consumed by the next call that it applies to. */
export class FaultQueue {
  readonly #pendingFaults: { fault: Fault; callCount: number }[] = [];

  add(fault: Fault, callCount: number): void {
    this.#pendingFaults.push({ fault, callCount });
  }

  take(...applicableFaults: Fault[]): Fault | undefined {
    const entry = this.#pendingFaults.find(({ fault, callCount }) => callCount > 0 && applicableFaults.includes(fault));
    if (entry) entry.callCount -= 1;
    return entry?.fault;
  }
}
