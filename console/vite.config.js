import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Vite only warns about an import of a Node.js module, and the console then fails when it loads. */
const rejectNodeModules = {
  name: 'reject-node-modules',
  enforce: 'pre',
  resolveId: {
    filter: { id: /^node:/ },
    handler(specifier, importer) {
      throw new Error(`The console cannot include ${importer}, because that module imports ${specifier}.`);
    },
  },
};

export default defineConfig({
  root: resolvePath('.'),
  logLevel: 'warn',
  plugins: [rejectNodeModules],
  // Replaces the Node.js hashing module, so that the service's proof code can run in the browser.
  resolve: {
    alias: [{ find: /^.*\/hashing\.js$/, replacement: resolvePath('src/features/proof/browser-hashing.ts') }],
  },
  build: {
    outDir: resolvePath('../dist/console'),
    emptyOutDir: true,
    assetsInlineLimit: 0,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { '/v1': process.env.GATEBOOK_URL ?? 'http://127.0.0.1:7470' } },
});
