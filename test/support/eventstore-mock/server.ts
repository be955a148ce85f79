import { GossipService, type IGossipServer } from '@eventstore/db-client/generated/gossip_grpc_pb.js';
import {
  ServerFeaturesService,
  type IServerFeaturesServer,
} from '@eventstore/db-client/generated/serverfeatures_grpc_pb.js';
import { StreamsService, type IStreamsServer } from '@eventstore/db-client/generated/streams_grpc_pb.js';
import { Server, status, type sendUnaryData } from '@grpc/grpc-js';
import { handleAppend, type AfterAppendHook } from './append.js';
import type { MockCluster } from './cluster.js';
import { features, getExpectedRevision, getStreamName, GrpcError, shared, streams } from './protocol.js';
import { handleRead } from './read.js';

/** Creates one node's server. ServerFeatures does not list BatchAppend, so the client uses Append. */
export function createGrpcServer(cluster: MockCluster, nodeIndex: number, afterAppend: AfterAppendHook): Server {
  const server = new Server({ 'grpc.max_receive_message_length': -1 });
  server.addService(StreamsService, {
    append: (call, callback) => sendResponse(callback, () => handleAppend(cluster, nodeIndex, call, afterAppend)),
    read: (call) => void handleRead(cluster, nodeIndex, call).catch((error: unknown) => call.emit('error', error)),
    delete: ({ metadata, request }, callback) =>
      sendResponse(callback, () => {
        cluster.authorizeCall(nodeIndex, metadata);
        const options = requireOptions(request.getOptions());
        cluster.store.softDelete(getStreamName(options), getExpectedRevision(options));
        return new streams.DeleteResp().setNoPosition(new shared.Empty());
      }),
    tombstone: ({ metadata, request }, callback) =>
      sendResponse(callback, () => {
        cluster.authorizeCall(nodeIndex, metadata);
        const options = requireOptions(request.getOptions());
        cluster.store.hardDelete(getStreamName(options), getExpectedRevision(options));
        return new streams.TombstoneResp().setNoPosition(new shared.Empty());
      }),
  } satisfies Pick<IStreamsServer, 'append' | 'read' | 'delete' | 'tombstone'>);
  server.addService(GossipService, {
    read: (_call, callback) => sendResponse(callback, () => cluster.getClusterInfo()),
  } satisfies IGossipServer);
  server.addService(ServerFeaturesService, {
    getSupportedMethods: (_call, callback) =>
      callback(null, new features.SupportedMethods().setEventStoreServerVersion(cluster.settings.serverVersion)),
  } satisfies IServerFeaturesServer);
  return server;
}

function sendResponse<Result>(callback: sendUnaryData<Result>, handler: () => Result | Promise<Result>): void {
  Promise.resolve()
    .then(handler)
    .then((result) => callback(null, result), callback);
}

function requireOptions<Options>(options: Options | undefined): Options {
  if (!options) throw new GrpcError(status.INVALID_ARGUMENT, 'The request has no options.');
  return options;
}
