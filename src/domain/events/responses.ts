export interface ActivityCounts {
  /** The number of events that callers sent, excluding the service's own events and key records. */
  events: number;
  proposals: number;
  executions: number;
  refusals: number;
}

export interface DailyActivity extends ActivityCounts {
  date: string;
}
