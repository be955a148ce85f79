import { createRequire } from 'node:module';
import * as Gossip from '@eventstore/db-client/generated/gossip_pb.js';
import type * as Features from '@eventstore/db-client/generated/serverfeatures_pb.js';
import * as Shared from '@eventstore/db-client/generated/shared_pb.js';
import * as Streams from '@eventstore/db-client/generated/streams_pb.js';
import { Metadata, type status } from '@grpc/grpc-js';

// The serializers use `instanceof`, so `require` loads the client's own classes rather than Vitest's second copy.
const require = createRequire(import.meta.url);
export const features = require('@eventstore/db-client/generated/serverfeatures_pb.js') as typeof Features;
export const gossip = require('@eventstore/db-client/generated/gossip_pb.js') as typeof Gossip;
export const shared = require('@eventstore/db-client/generated/shared_pb.js') as typeof Shared;
export const streams = require('@eventstore/db-client/generated/streams_pb.js') as typeof Streams;
export type { Gossip, Shared, Streams };

/** A gRPC error status. The client chooses its error class from the `exception` trailer, or else from `code`. */
export class GrpcError extends Error {
  readonly metadata = new Metadata();

  constructor(
    readonly code: status,
    message: string,
    trailers: Record<string, string | number> = {},
  ) {
    super(message);
    for (const [key, value] of Object.entries(trailers)) this.metadata.set(key, String(value));
  }
}

/** An exact revision (-1 if the stream must not exist), `any` for no check, or `exists` for any existing stream. */
export type ExpectedRevision = number | 'any' | 'exists';

export function getExpectedRevision(
  options: Streams.AppendReq.Options | Streams.DeleteReq.Options | Streams.TombstoneReq.Options,
): ExpectedRevision {
  if (options.hasRevision()) return Number(options.getRevision());
  if (options.hasNoStream()) return -1;
  return options.hasStreamExists() ? 'exists' : 'any';
}

export function getStreamName(options: { getStreamIdentifier(): Shared.StreamIdentifier | undefined }): string {
  return Buffer.from(options.getStreamIdentifier()?.getStreamName_asU8() ?? []).toString();
}
