import type { LogSummary } from './log-verifier.js';
import type { Finding } from './verification-failure.js';

/** One line of `GET /v1/verification`. Only the last has `findings` and, if `findings` is empty, `summary`. */
export interface VerificationProgress {
  checked: number;
  size: number;
  findings?: Finding[];
  summary?: LogSummary;
}

export type ProgressCallback = (completed: number, total: number) => void;
