import { useState, type ReactNode } from 'react';
import { formatCount } from '../../../src/domain/text.js';
import type { PagedQuery } from '../api.js';
import { PagedList } from './query-state.js';

interface RetainedListProps<Item> {
  query: PagedQuery<Item>;
  emptyMessage?: string;
  /** The singular noun for an item, such as "card". */
  itemName: string;
  /** `listedItem` is the current version of `initialItem`, or undefined once it has left `query`. */
  children: (initialItem: Item, listedItem: Item | undefined) => ReactNode;
}

/**
 * A list of items to act on. An item stays after it has left `query`, until the user hides it. Removing it would move
 * the next item under the pointer, and would take its draft and its result off the page.
 */
export function RetainedList<Item extends { seq: number }>(props: RetainedListProps<Item>): ReactNode {
  const { query, emptyMessage, itemName, children } = props;
  const [displayedItems, setDisplayedItems] = useState<Item[]>([]);
  const listedItemsBySeq = new Map(query.data?.map((item) => [item.seq, item]));
  const displayedSeqs = new Set(displayedItems.map(({ seq }) => seq));
  const newItems = [...listedItemsBySeq.values()].filter(({ seq }) => !displayedSeqs.has(seq));
  if (newItems.length > 0) setDisplayedItems([...displayedItems, ...newItems]);
  const remainingItems = displayedItems.filter(({ seq }) => listedItemsBySeq.has(seq));
  const finishedCount = displayedItems.length - remainingItems.length;
  return (
    <>
      <PagedList
        query={{ ...query, data: query.data && displayedItems } as PagedQuery<Item>}
        emptyMessage={emptyMessage}
      >
        {(items) => items.map((item) => children(item, listedItemsBySeq.get(item.seq)))}
      </PagedList>
      {finishedCount > 0 && (
        <button className="show-more" onClick={() => setDisplayedItems(remainingItems)}>
          Hide {formatCount(finishedCount, `finished ${itemName}`)}
        </button>
      )}
    </>
  );
}
