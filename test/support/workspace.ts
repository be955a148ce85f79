import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { createTempDirectory } from './cli.js';

/** Writes `files` and a config with `gates` to `cwd`, and returns helpers that run the CLI in that directory. */
export function createWorkspace(ledger, gates, files = {}, cwd = createTempDirectory()) {
  const writeFile = (name, content) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
    if (name.endsWith('.sh')) chmodSync(join(cwd, name), 0o755);
  };
  if (gates) writeFile('gatebook.yaml', stringify({ gates }));
  for (const [name, content] of Object.entries(files)) writeFile(name, content);
  const runCommand = (...args) => ledger.runCli(args, { cwd });
  return {
    cwd,
    writeFile,
    runCommand,
    runGates: (task, ...args) => runCommand('gate', 'run', '--json', '--task', task, ...args),
  };
}

export const getGateVerdicts = ({ json }) => json.gates.map(({ gate, verdict }) => `${gate} ${verdict}`);
