import type { ReactNode } from 'react';
import { formatNumber } from '../../../src/domain/text.js';
import { Table } from './table.js';

interface BarChartProps<Name extends string> {
  points: (Record<Name, number> & { label: string })[];
  series: { name: Name; label: string; tone: 'success' | 'warning' | 'error' | 'info' | 'neutral' }[];
}

/** Renders `points` as a stacked bar chart, followed by a collapsed table of the same values. */
export function BarChart<Name extends string>({ points, series }: BarChartProps<Name>): ReactNode {
  const maxTotal = Math.max(1, ...points.map((point) => series.reduce((sum, { name }) => sum + point[name], 0)));
  const sumSeries = (name: Name): number => points.reduce((sum, point) => sum + point[name], 0);
  const columns = Object.fromEntries(
    series.map(({ name, label }) => [label, (point: Record<Name, number>) => formatNumber(point[name])]),
  );
  return (
    <figure className="chart">
      <figcaption>
        {series.map(({ name, label, tone }) => (
          <span key={name}>
            <i className={tone} /> {label} <strong>{formatNumber(sumSeries(name))}</strong>
          </span>
        ))}
      </figcaption>
      <div aria-hidden>
        <span className="muted">{formatNumber(maxTotal)}</span>
        <div className="bars">
          {points.map((point) => (
            <div
              key={point.label}
              title={`${point.label}: ${series.map(({ name, label }) => `${label} ${point[name]}`).join(', ')}`}
            >
              {series.map(
                ({ name, tone }) =>
                  point[name] > 0 && (
                    <i key={name} className={tone} style={{ height: `${(100 * point[name]) / maxTotal}%` }} />
                  ),
              )}
            </div>
          ))}
        </div>
        <div className="axis muted">
          <span>{points[0]?.label}</span>
          <span>{points.at(-1)?.label}</span>
        </div>
      </div>
      <details>
        <summary>As a table</summary>
        <Table items={points} columns={{ When: ({ label }) => label, ...columns }} />
      </details>
    </figure>
  );
}

const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { day: 'numeric', month: 'short', timeZone: 'UTC' });

export function formatPeriod(time: string, step: 'hour' | 'day' = 'day'): string {
  return `${DAY_FORMAT.format(new Date(time))}${step === 'hour' ? `, ${time.slice(11, 16)}` : ''}`;
}
