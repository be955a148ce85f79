import type { ReactNode } from 'react';
import type { PagedQuery } from '../api.js';
import { EmptyState, PagedList } from './query-state.js';

/** Maps each column heading to its cell renderer. */
export type Columns<Item> = Record<string, (item: Item) => ReactNode>;

interface TableProps<Item> {
  columns: Columns<Item>;
  emptyMessage?: ReactNode;
  /** Identifies a row that has state and whose item has no `seq`. */
  getRowKey?: (item: Item) => string;
}

/** On narrow screens, each row is a block whose cells are labelled by the headings. */
export function Table<Item>({
  items,
  columns,
  emptyMessage,
  getRowKey,
}: TableProps<Item> & { items: Item[] }): ReactNode {
  if (items.length === 0 && emptyMessage) return <EmptyState>{emptyMessage}</EmptyState>;
  const columnEntries = Object.entries(columns);
  return (
    <table>
      <thead>
        <tr>
          {columnEntries.map(([heading]) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {items.map((item, index) => (
          <tr key={getRowKey?.(item) ?? (item as { seq?: number }).seq ?? `row-${index}`}>
            {columnEntries.map(([heading, renderCell]) => (
              <td key={heading} data-label={heading}>
                <div>{renderCell(item)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function PagedTable<Item>({
  columns,
  getRowKey,
  ...listProps
}: TableProps<Item> & { query: PagedQuery<Item> }): ReactNode {
  return (
    <PagedList {...listProps}>{(items) => <Table items={items} columns={columns} getRowKey={getRowKey} />}</PagedList>
  );
}
