const SERVER_PACKAGES = '^node_modules/(@nestjs|pg|fastify)';
const OWN_CODE = '^(src|projections|console)/';

module.exports = {
  forbidden: [
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'domain-is-pure',
      severity: 'error',
      from: { path: '^src/domain/' },
      to: { path: [OWN_CODE, SERVER_PACKAGES, '^(fs|net|http|https|child_process)($|/)'], pathNot: '^src/domain/' },
    },
    {
      name: 'sdk-imports-only-domain',
      severity: 'error',
      from: { path: '^src/sdk/' },
      // The SDK shares the spool with the CLI, so it needs the path of the data directory and the file reader.
      to: {
        path: OWN_CODE,
        pathNot: ['^src/(domain|sdk)/', '^src/infrastructure/(config/environment|filesystem/files)\\.ts$'],
      },
    },
    {
      name: 'sdk-loads-few-packages',
      severity: 'error',
      from: { path: '^src/sdk/index\\.ts$' },
      to: { path: '^node_modules/', pathNot: '^node_modules/fastest-levenshtein/', reachable: true },
    },
    {
      name: 'console-imports-only-domain',
      severity: 'error',
      from: { path: '^console/' },
      to: { path: OWN_CODE, pathNot: ['^console/', '^src/domain/', '^src/sdk/path\\.ts$'] },
    },
    {
      name: 'infrastructure-imports-only-domain',
      severity: 'error',
      from: { path: '^src/infrastructure/' },
      to: { path: OWN_CODE, pathNot: '^src/(domain|infrastructure)/' },
    },
    {
      name: 'projections-import-no-module',
      severity: 'error',
      from: { path: '^projections/' },
      to: { path: ['^src/(modules|sdk|cli)/', '^node_modules/@nestjs'] },
    },
    {
      name: 'modules-import-no-client',
      severity: 'error',
      from: { path: '^src/modules/' },
      to: { path: '^src/(sdk|cli)/' },
    },
    {
      name: 'features-do-not-import-each-other',
      severity: 'error',
      from: { path: '^src/modules/([^/]+)/' },
      to: { path: '^src/modules/', pathNot: '^src/modules/($1|ledger|projections)/' },
    },
    {
      name: 'ledger-imports-no-projection',
      severity: 'error',
      from: { path: '^src/modules/ledger/' },
      to: { path: ['^projections', '^src/modules/projections'] },
    },
    {
      name: 'clients-load-no-server-package',
      severity: 'error',
      from: {
        path: '^(src/(sdk|cli)/|examples)',
        pathNot: [
          '^src/cli/(demo/|operations/serve\\.|proof/maintenance\\.|reconciliation/sources/sql-query)',
          '^src/sdk/nest',
          '^examples/refund-desk',
        ],
      },
      to: { path: SERVER_PACKAGES, reachable: true },
    },
  ],
  options: {
    // A command's handler is loaded only when the command runs.
    exclude: { dynamic: true },
    doNotFollow: { path: 'node_modules' },
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
