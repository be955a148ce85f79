import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inject } from 'vitest';

const CLI_PATH = resolve('dist/bin/cli/gatebook.cjs');

export const createTempDirectory = () => mkdtempSync(join(inject('tempDirectory'), 'case-'));

export function writeTempFile(name, content) {
  const file = join(createTempDirectory(), name);
  writeFileSync(file, content);
  return file;
}

/** `serve` has its own cache, because it sets V8 flags and V8 rejects code that was compiled with other flags. */
export const getCompileCacheDirectory = (command) =>
  join(inject('tempDirectory'), command === 'serve' ? 'serve-cache' : 'command-cache');

/** Spawns the built CLI, or `program`, without inheriting the developer's GATEBOOK_* variables. */
export function spawnCli(args, { env = {}, node = process.execPath, program = CLI_PATH, input = '', ...options } = {}) {
  const inheritedEnv = Object.entries(process.env).filter(([name]) => !name.startsWith('GATEBOOK_'));
  const child = spawn(node, [program, ...args], {
    cwd: inject('tempDirectory'),
    env: {
      ...Object.fromEntries(inheritedEnv),
      GATEBOOK_DATA_DIR: join(inject('tempDirectory'), 'unused'),
      NODE_COMPILE_CACHE: getCompileCacheDirectory(args[0]),
      ...env,
    },
    ...options,
  });
  child.stdin.on('error', () => {}).end(input);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const exited = once(child, 'close').then(([code, signal]) => ({
    code,
    signal,
    ...output,
    get json() {
      return JSON.parse(output.stdout);
    },
  }));
  return { child, output, exited };
}

export const runCli = (args, options) => spawnCli(args, options).exited;

/** Returns the exit code, and stdout followed by stderr. */
export const combineOutput = ({ code, stdout, stderr }) => ({ code, output: stdout + stderr });
