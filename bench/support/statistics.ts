export function getPercentile(values: number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * fraction))] ?? NaN;
}

export const getMedian = (values: number[]): number => getPercentile(values, 0.5);
