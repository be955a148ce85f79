/** Resolves on SIGINT or SIGTERM. Later signals are ignored, because npm forwards the one that the terminal sent. */
export function waitForStopSignal(): Promise<undefined> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => resolve(undefined));
  });
}
