import { binaryEvent } from '@eventstore/db-client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ClusterClient } from '../../../src/modules/ledger/eventstore/cluster-client.js';
import { parseConnectionSettings } from '../../../src/modules/ledger/eventstore/connection-settings.js';
import { LeaderDiscovery } from '../../../src/modules/ledger/eventstore/leader-discovery.js';
import { StreamClient } from '../../../src/modules/ledger/eventstore/stream-client.js';
import { startMockStore } from '../../support/eventstore.js';

const IP_CLUSTER = { nodes: 3, tls: true, advertisedHost: '127.0.0.1' };
const createEvents = () => [binaryEvent({ type: 'note', data: new Uint8Array([1, 2]) })];
const keepFirstHost = (url) => url.replace(/,[^?]+/, '');
const useIpAddresses = (url) => url.replaceAll('localhost', '127.0.0.1');
const removeOptions = (url) => url.replace(/\?.*/, '');

function connectStream(url) {
  const cluster = new ClusterClient(parseConnectionSettings(url));
  onTestFinished(() => cluster.close());
  return new StreamClient(cluster, 'notes');
}

describe('TLS to a cluster that advertises IP addresses', () => {
  test.each([
    ['host names, and a certificate for both', 'DNS:localhost,IP:127.0.0.1', (url) => url],
    ['host names, and a certificate for only those names', 'DNS:localhost', (url) => url],
    ['IP addresses', 'IP:127.0.0.1', useIpAddresses],
    ['one node that redirects to the leader', 'DNS:localhost', keepFirstHost],
    ['DNS discovery', 'DNS:localhost', (url) => keepFirstHost(url).replace('esdb:', 'esdb+discover:')],
  ])('appends and reads with a URL that has %s', async (_, altNames, editUrl) => {
    const store = await startMockStore({ ...IP_CLUSTER, altNames });
    store.changeLeader();
    const stream = connectStream(editUrl(store.url));
    expect(await stream.append(0, createEvents())).toBe(true);
    store.changeLeader();
    expect(await stream.getSize()).toBe(1);
  });

  test.each([
    ['another IP address', 'DNS:localhost,IP:192.0.2.1', useIpAddresses],
    ['another IP address, on a single node', 'DNS:localhost', (url) => useIpAddresses(keepFirstHost(url))],
    ['another host name', 'DNS:other.invalid,IP:127.0.0.1', (url) => url],
  ])('refuses a certificate for %s', async (_, altNames, editUrl) => {
    const store = await startMockStore({ ...IP_CLUSTER, altNames });
    await expect(connectStream(editUrl(store.url)).append(0, createEvents())).rejects.toThrow(
      /does not match certificate's altnames/,
    );
    expect(store.getEvents('notes')).toEqual([]);
  });

  test('refuses a certificate from another CA', async () => {
    const options = { ...IP_CLUSTER, altNames: 'IP:127.0.0.1' };
    const [store, otherStore] = await Promise.all([startMockStore(options), startMockStore(options)]);
    const url = useIpAddresses(store.url).replace(/\?.*/, /\?.*/.exec(otherStore.url)[0]);
    await expect(connectStream(url).getSize()).rejects.toThrow(/not signed by a trusted CA/);
  });
});

describe('a failed discovery names the cause for each host', () => {
  test.each([
    ['a missing CA', true, removeOptions, /the certificate is not signed by a trusted CA .*tlsCAFile/],
    ['tls=false against TLS', true, (url) => `${removeOptions(url)}?tls=false`, /remove tls=false/],
    ['TLS against an insecure node', false, removeOptions, /add tls=false/],
  ])('%s', async (_, tls, editUrl, causePattern) => {
    const store = await startMockStore({ nodes: 2, tls });
    const discovery = new LeaderDiscovery(parseConnectionSettings(editUrl(store.url)));
    const { message } = await discovery.findLeader().catch((error) => error);
    expect(message.split(/; (?=localhost)/)).toEqual(
      store.ports.map((port) => expect.stringMatching(new RegExp(`^localhost:${port}: .*${causePattern.source}`))),
    );
  });

  test('a closed port, a frozen node and a node without a leader', async () => {
    const [store, stoppedStore] = await Promise.all([startMockStore({ nodes: 2 }), startMockStore()]);
    await stoppedStore.stop();
    store.freezeLeader();
    store.setQuorum(false);
    const hosts = [...stoppedStore.ports, ...store.ports].map((port) => `127.0.0.1:${port}`);
    const discovery = new LeaderDiscovery(parseConnectionSettings(`esdb://${hosts.join(',')}?tls=false`));
    await expect(discovery.findLeader()).rejects.toThrow(
      `${hosts[0]}: connection refused; ${hosts[1]}: no response before the timeout; ${hosts[2]}: knows no leader`,
    );
  });
});

describe('a frozen leader', () => {
  test.each([
    ['several hosts', (url) => url],
    ['DNS discovery through that leader', (url) => keepFirstHost(url).replace('esdb:', 'esdb+discover:')],
  ])('is replaced while an append is pending, with %s', async (_, editUrl) => {
    const store = await startMockStore({ nodes: 3, tls: true });
    const stream = connectStream(editUrl(store.url));
    await stream.append(0, createEvents());
    store.freezeLeader();
    const isAppended = stream.append(1, createEvents());
    store.changeLeader();
    expect(await isAppended).toBe(true);

    store.resumeNodes();
    expect(await stream.getSize()).toBe(2);
  });

  test('that has committed an append does not cause a duplicate', async () => {
    const store = await startMockStore({ nodes: 3 });
    store.afterAppend = () => {
      store.freezeLeader();
      store.changeLeader();
    };
    expect(await connectStream(store.url).append(0, createEvents())).toBe(true);
    expect(store.getEvents('notes')).toHaveLength(1);
  });
});

test('the warning for an unknown URL option does not contain the password', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
  onTestFinished(() => warn.mockRestore());
  const settings = parseConnectionSettings('esdb://gatebook:s3cret%21@node1?tls=false&unknown=1');
  expect(settings.defaultCredentials).toEqual({ username: 'gatebook', password: 's3cret!' });
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/^Unknown option key "unknown"(?![^]*s3cret)/)]]);
});
