import type { DeliveryMessage } from '../../domain/deliveries/message.js';

export interface DeliveryTarget {
  name: string;
  /** The fingerprint of a webhook's URL. A pause or a 410 applies only while the target has the same URL. */
  endpoint?: string;
  /** The maximum number of attempts in progress. */
  concurrency: number;
  /** After `burstSize` attempts, one starts per `intervalMs` at most. */
  rateLimit?: { intervalMs: number; burstSize: number };
  /** Resolves once `message` is delivered. Otherwise throws an error whose text contains no secret. */
  deliver(message: DeliveryMessage, shutdownSignal: AbortSignal): Promise<void>;
  close?(): Promise<void>;
}
