import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const SLOW_DIRECTORIES = ['/test/browser/', '/test/faults/', '/test/cli/'];

/** Runs the slow kinds of test first, so that no worker starts a long file at the end of the run. */
class SlowFirstSequencer extends BaseSequencer {
  async sort(files) {
    const getPriority = ({ moduleId }) => SLOW_DIRECTORIES.toReversed().findIndex((path) => moduleId.includes(path));
    return (await super.sort(files)).toSorted((left, right) => getPriority(right) - getPriority(left));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // These tests damage PostgreSQL as the system of record. With EventStoreDB, the service would repair the damage.
    exclude: process.env.GATEBOOK_TEST_STORE
      ? ['test/faults/proof/{tampering,signing-key,backup-restore}.test.ts']
      : [],
    globalSetup: 'test/support/postgresql.ts',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // More workers than cores, because many tests wait for a timer or for the disk.
    maxWorkers: Math.min(2 * availableParallelism(), 8),
    sequence: { sequencer: SlowFirstSequencer },
    // Workers are reused, so each loads a library only once. The project's own modules are reloaded for every file.
    isolate: false,
    setupFiles: 'test/support/reset-modules.ts',
    // The built SDK is loaded by Node.js, as it is for users, and is not transformed by Vitest.
    server: { deps: { external: [/\/dist\/src\//] } },
  },
});
