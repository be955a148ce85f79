// Compiles the project into dist/: the service and SDK, the OpenAPI response schemas, the console and the CLI bundle.
import { execFile } from 'node:child_process';
import { chmodSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { build as buildBundle } from 'rolldown';
import { build as buildConsole } from 'vite';
import manifest from '../package.json' with { type: 'json' };
import { generateResponseSchemas } from './response-schemas.js';

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
const compilation = promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc']).catch(
  (/** @type {{ stdout: string }} */ error) => {
    console.error(error.stdout);
    process.exit(1);
  },
);

writeFileSync('dist/reply-schemas.json', generateResponseSchemas());

await buildConsole({ configFile: 'console/vite.config.js' });
for (const asset of globSync('dist/console/assets/*')) writeFileSync(`${asset}.gz`, gzipSync(readFileSync(asset)));

await compilation;

// Module loading dominates the start of a command, so the CLI is bundled as CommonJS, with everything that `gatebook log`
// needs in one chunk. These dependencies are bundled with it, together with their own, because they consist of hundreds
// of files, or because they have only a default export and cannot be loaded by require().
const BUNDLED_DEPENDENCIES =
  /^(@nestjs\/|class-validator|commander|env-paths|fastest-levenshtein|p-limit|rxjs|sql-template-tag|yaml)/;
// Nest imports these on demand, for features that Gatebook does not use.
const OPTIONAL_PEERS = [
  '@fastify/multipart',
  '@fastify/view',
  '@nestjs/microservices',
  '@nestjs/platform-express',
  '@nestjs/websockets',
  'class-transformer',
];
const externalPackages = [
  ...Object.keys(manifest.dependencies).filter((name) => !BUNDLED_DEPENDENCIES.test(name)),
  ...OPTIONAL_PEERS,
];
/** @type {import('rolldown').InputOptions} */
const bundleOptions = {
  platform: 'node',
  external: (specifier, importer) =>
    externalPackages.some((name) => `${specifier}/`.startsWith(`${name}/`)) ||
    // Nest's unused ValidationPipe imports all of class-validator, which would prevent its tree-shaking.
    (specifier === 'class-validator' && importer?.includes('@nestjs')),
  // The ES module build is tree-shaken, which leaves out the phone and postcode rules that take 100 ms to load.
  resolve: { alias: { 'class-validator': 'class-validator/esm2015/index.js' } },
  preserveEntrySignatures: false,
};
/** @type {import('rolldown').OutputOptions} */
const outputOptions = {
  format: 'cjs',
  strict: true,
  comments: { legal: true, annotation: false, jsdoc: false },
  entryFileNames: '[name].cjs',
  chunkFileNames: '[name]-[hash].cjs',
};
await buildBundle({
  ...bundleOptions,
  input: { gatebook: 'dist/src/cli/main.js' },
  output: {
    ...outputOptions,
    dir: 'dist/bin/cli',
    codeSplitting: { groups: [{ name: 'start', tags: ['$initial'], test: (file) => !file.endsWith('/cli/main.js') }] },
  },
});
chmodSync('dist/bin/cli/gatebook.cjs', 0o755);
await buildBundle({
  ...bundleOptions,
  input: { main: 'dist/src/modules/projections/worker/main.js' },
  output: { ...outputOptions, dir: 'dist/bin/projection-worker' },
});
// The tasks of `WorkerPool`, which calls the default export of each file.
await buildBundle({
  ...bundleOptions,
  input: globSync('dist/src/modules/*/*.worker.js'),
  preserveEntrySignatures: 'strict',
  output: { ...outputOptions, dir: 'dist/bin/workers' },
});
