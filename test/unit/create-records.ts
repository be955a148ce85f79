/** Completes `events`, which have a `type` and an `outline`, to records with consecutive seqs from 1. */
export const createRecords = (...events) =>
  events.map((event, index) => ({
    seq: index + 1,
    recordedtime: '2026-08-24T13:00:00.000Z',
    authid: 'agent',
    account: 'nimbus',
    data: {},
    datasalt: 'salt',
    ...event,
  }));
