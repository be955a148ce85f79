/** Whether claims are paused. `seq`, `by`, `time` and `reason` describe the last change, and are null if there was none. */
export interface PauseStatus {
  paused: boolean;
  seq: number | null;
  by: string | null;
  time: string | null;
  reason: string | null;
}
