/** Returns a warning if `version` precedes the fix for followers that cannot rejoin, which is in 25.1.3 and 26.0.1. */
export function findVersionWarning(version: string | undefined): string | undefined {
  const release = /^\d+\.\d+\.\d+/.exec(version ?? '')?.[0];
  if (release === undefined) return undefined;
  if (release !== '26.0.0' && release.localeCompare('25.1.3', 'en', { numeric: true }) >= 0) return undefined;
  return `EventStoreDB ${release} is not supported: a restarted follower can fail to rejoin its cluster. Upgrade to the latest 26.0 release.`;
}
