import { type ServerWritableStream, status } from '@grpc/grpc-js';
import type { MockCluster } from './cluster.js';
import { getStreamName, GrpcError, shared, streams, type Shared, type Streams } from './protocol.js';
import type { StoredEvent } from './store.js';

type ReadCall = ServerWritableStream<Streams.ReadReq, Streams.ReadResp>;

export async function handleRead(cluster: MockCluster, nodeIndex: number, call: ReadCall): Promise<void> {
  cluster.authorizeCall(nodeIndex, call.metadata);
  const options = call.request.getOptions();
  const streamOptions = options?.getStream();
  if (!options || !streamOptions || options.hasSubscription()) {
    throw new GrpcError(status.UNIMPLEMENTED, 'The mock does not support $all or subscriptions.');
  }
  if (cluster.faults.take('unavailable')) throw new GrpcError(status.UNAVAILABLE, 'The server is too busy.');

  const stream = getStreamName(streamOptions);
  const identifier = streamOptions.getStreamIdentifier();
  const range = cluster.store.getReadableRange(stream, cluster.getReplicatedPosition(nodeIndex));
  if (!range) {
    call.write(
      new streams.ReadResp().setStreamNotFound(new streams.ReadResp.StreamNotFound().setStreamIdentifier(identifier)),
    );
    call.end();
    return;
  }

  const isForwards = options.getReadDirection() === streams.ReadReq.Options.ReadDirection.FORWARDS;
  const fromRevision = streamOptions.hasEnd() ? Infinity : Number(streamOptions.getRevision());
  const maxCount = Number(options.getCount());
  const start = isForwards ? Math.max(fromRevision, range.first) : Math.min(fromRevision, range.last);
  const storedEvents = cluster.store.getEvents(stream);
  const events = isForwards
    ? storedEvents.slice(start, Math.min(start + maxCount, range.last + 1))
    : storedEvents.slice(Math.max(start + 1 - maxCount, range.first), start + 1).reverse();

  const fault = isForwards
    ? cluster.faults.take('cut-read', 'drop-read', 'stall-read')
    : cluster.faults.take('drop-read', 'stall-read');
  if (fault) events.length = Math.floor(events.length / 2);
  for (const event of events) {
    if (call.cancelled || call.destroyed) return;
    if (!call.write(toResponse(event, identifier))) await waitForDrain(call);
  }
  if (fault === 'drop-read') throw new GrpcError(status.UNAVAILABLE, 'The connection was lost.');
  if (fault !== 'stall-read') call.end();
}

function waitForDrain(call: ReadCall): Promise<void> {
  return new Promise((resolve) => {
    const handleDrain = (): void => {
      call.off('drain', handleDrain).off('close', handleDrain);
      resolve();
    };
    call.on('drain', handleDrain).on('close', handleDrain);
  });
}

function toResponse(event: StoredEvent, identifier: Shared.StreamIdentifier | undefined): Streams.ReadResp {
  const position = String(event.position);
  const recordedEvent = new streams.ReadResp.ReadEvent.RecordedEvent()
    .setId(new shared.UUID().setString(event.id))
    .setStreamIdentifier(identifier)
    .setStreamRevision(String(event.revision))
    .setCommitPosition(position)
    .setPreparePosition(position)
    .setData(event.data)
    .setCustomMetadata(event.metadata);
  // `created` is in ticks of 100 ns.
  recordedEvent
    .getMetadataMap()
    .set('type', event.type)
    .set('content-type', event.contentType)
    .set('created', `${event.createdMs}0000`);
  return new streams.ReadResp().setEvent(
    new streams.ReadResp.ReadEvent().setEvent(recordedEvent).setCommitPosition(position),
  );
}
