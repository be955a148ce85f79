export interface ProjectionStatus {
  name: string;
  state: 'live' | 'behind' | 'failed';
  /** The number of records that the projection has applied. `lag` is the number that remain. */
  position: number;
  lag: number;
  /** The seq at which the projection stopped and the error message, or null. */
  failure: string | null;
  /** True while new tables are being built beside the live ones. The other fields then describe the new tables. */
  rebuilding: boolean;
}
