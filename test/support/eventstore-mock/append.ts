import { setTimeout as sleep } from 'node:timers/promises';
import { status, type ServerReadableStream } from '@grpc/grpc-js';
import type { ClusterSettings, MockCluster } from './cluster.js';
import {
  getExpectedRevision,
  getStreamName,
  GrpcError,
  shared,
  streams,
  type ExpectedRevision,
  type Streams,
} from './protocol.js';
import type { AppendOutcome, ProposedEvent } from './store.js';

const NON_NIL_UUID_PATTERN = /^(?![0-]+$)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

type AppendCall = ServerReadableStream<Streams.AppendReq, Streams.AppendResp>;
export type AfterAppendHook = (stream: string) => void | Promise<void>;

/** Handles an Append call. Nothing is written until the whole request has been received and validated. */
export async function handleAppend(
  cluster: MockCluster,
  nodeIndex: number,
  call: AppendCall,
  afterAppend: AfterAppendHook,
): Promise<Streams.AppendResp> {
  const [header, ...messages] = await receiveMessages(call);
  while (!cluster.hasQuorum && !call.cancelled) await sleep(20);
  cluster.authorizeCall(nodeIndex, call.metadata);
  const options = header?.getOptions();
  if (!options) throw new GrpcError(status.INVALID_ARGUMENT, 'The first message must contain the options.');
  const batch = messages.map(toEvent);
  assertSizeLimits(batch, cluster.settings);

  const fault = cluster.faults.take('unavailable', 'timeout-before-commit', 'timeout-after-commit', 'lose-reply');
  if (fault === 'unavailable') throw new GrpcError(status.UNAVAILABLE, 'The server is too busy.');
  if (fault === 'timeout-before-commit') throw new GrpcError(status.ABORTED, 'The prepare timed out.');

  const stream = getStreamName(options);
  const expected = getExpectedRevision(options);
  const previousPosition = cluster.store.position;
  const outcome = cluster.store.append(stream, expected, batch);
  const response = outcome.isAccepted
    ? toSuccessResponse(outcome, cluster.store.getEvents(stream)[outcome.revision]?.position)
    : toConflictResponse(outcome, expected);
  if (cluster.store.position > previousPosition) await afterAppend(stream);

  if (fault === 'lose-reply') throw new GrpcError(status.UNAVAILABLE, 'The connection was lost.');
  if (fault === 'timeout-after-commit') throw new GrpcError(status.ABORTED, 'The commit timed out.');
  return response;
}

function receiveMessages(call: AppendCall): Promise<Streams.AppendReq[]> {
  return new Promise((resolve, reject) => {
    const messages: Streams.AppendReq[] = [];
    call.on('data', (message: Streams.AppendReq) => messages.push(message));
    // A cancelled call also emits 'end', just before 'cancelled', so resolving is deferred.
    call.on('end', () => setImmediate(resolve, messages));
    call.on('cancelled', () => reject(new GrpcError(status.CANCELLED, 'The client cancelled the call.')));
    call.on('error', reject);
  });
}

function toEvent(request: Streams.AppendReq): ProposedEvent {
  const message = request.getProposedMessage();
  const id = message?.getId()?.getString().toLowerCase() ?? '';
  const type = message?.getMetadataMap().get('type');
  if (!message || !type || !NON_NIL_UUID_PATTERN.test(id))
    throw new GrpcError(status.INVALID_ARGUMENT, 'An event needs a type and a UUID.');
  return {
    id,
    type,
    contentType: message.getMetadataMap().get('content-type') ?? 'application/octet-stream',
    data: Buffer.from(message.getData_asU8()),
    metadata: Buffer.from(message.getCustomMetadata_asU8()),
  };
}

function assertSizeLimits(batch: ProposedEvent[], { maxAppendBytes, maxEventBytes }: ClusterSettings): void {
  let totalBytes = 0;
  for (const { data, metadata, type } of batch) {
    const eventBytes = data.length + metadata.length + 2 * type.length;
    if (eventBytes > maxEventBytes) {
      throw new GrpcError(status.INVALID_ARGUMENT, 'An event is too large.', {
        exception: 'maximum-append-event-size-exceeded',
        'maximum-append-event-size': maxEventBytes,
        'proposed-append-event-size': eventBytes,
      });
    }
    totalBytes += eventBytes;
    if (totalBytes > maxAppendBytes) {
      throw new GrpcError(status.INVALID_ARGUMENT, 'The append is too large.', {
        exception: 'maximum-append-size-exceeded',
        'maximum-append-size': maxAppendBytes,
      });
    }
  }
}

function toSuccessResponse({ revision }: AppendOutcome, position = 0): Streams.AppendResp {
  const result = new streams.AppendResp.Success().setPosition(
    new streams.AppendResp.Position().setCommitPosition(String(position)).setPreparePosition(String(position)),
  );
  if (revision < 0) result.setNoStream(new shared.Empty());
  else result.setCurrentRevision(String(revision));
  return new streams.AppendResp().setSuccess(result);
}

function toConflictResponse({ revision }: AppendOutcome, expected: ExpectedRevision): Streams.AppendResp {
  const result = new streams.AppendResp.WrongExpectedVersion();
  if (revision < 0) result.setCurrentNoStream(new shared.Empty());
  else result.setCurrentRevision(String(revision));
  if (expected === 'any') result.setExpectedAny(new shared.Empty());
  else if (expected === 'exists') result.setExpectedStreamExists(new shared.Empty());
  else if (expected < 0) result.setExpectedNoStream(new shared.Empty());
  else result.setExpectedRevision(String(expected));
  return new streams.AppendResp().setWrongExpectedVersion(result);
}
