import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { UserError } from '../../../domain/errors.js';
import { getPlatformDataDirectory } from '../../config/environment.js';

export const MIN_POSTGRES_MAJOR = 15;

export interface PostgresBinaries {
  directory: string;
  major: number;
}

/**
 * Returns the directory where the setup script installs conda-forge's PostgreSQL. For root it is in /opt, because the
 * user that PostgreSQL runs as cannot read root's home directory.
 * @public
 */
export function getCondaPrefix(): string {
  return process.getuid?.() === 0 ? '/opt/gatebook-postgresql' : getPlatformDataDirectory('gatebook-postgresql');
}

/**
 * Finds the PostgreSQL server binaries of version `major` or, without `major`, of the first supported version.
 * @public
 */
export function findBinaries(major?: number): PostgresBinaries | undefined {
  for (const candidate of listCandidateDirectories()) {
    if (!existsSync(join(candidate, 'postgres'))) continue;
    const directory = dirname(realpathSync(join(candidate, 'postgres')));
    if (!existsSync(join(directory, 'initdb'))) continue;
    const versionText = readCommandOutput(join(directory, 'postgres'), '--version');
    const binaries = { directory, major: Number(/\(PostgreSQL\) (\d+)/.exec(versionText)?.[1]) };
    if (major === undefined ? binaries.major >= MIN_POSTGRES_MAJOR : binaries.major === major) return binaries;
  }
  return undefined;
}

export function requireBinaries(major?: number): PostgresBinaries {
  const binaries = findBinaries(major);
  if (binaries) return binaries;
  const [summary, aptSuffix, brewSuffix, condaSuffix] =
    major === undefined
      ? [`Gatebook needs PostgreSQL ${MIN_POSTGRES_MAJOR} or later, and found none.`, '', '@17', '']
      : [`This ledger was created by PostgreSQL ${major}, which was not found.`, `-${major}`, `@${major}`, `=${major}`];
  throw new UserError(
    [
      `${summary} Install it with one of`,
      `  sudo apt-get install postgresql${aptSuffix}`,
      `  brew install postgresql${brewSuffix}`,
      `  micromamba create -p "${getCondaPrefix()}" -c conda-forge postgresql${condaSuffix}`,
      ...(major === undefined ? ['or set GATEBOOK_DATABASE_URL to a server of your own.'] : []),
    ].join('\n'),
  );
}

function* listCandidateDirectories(): Generator<string> {
  yield* (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  yield* listVersionedDirectories('/usr/lib/postgresql', /^\d+$/);
  yield* listVersionedDirectories('/usr', /^pgsql-\d+$/);
  for (const brewPrefix of ['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew']) {
    yield* listVersionedDirectories(join(brewPrefix, 'opt'), /^postgresql(@\d+)?$/);
  }
  yield join(getCondaPrefix(), 'bin');
  yield* [readCommandOutput('pg_config', '--bindir')].filter(Boolean);
}

function listVersionedDirectories(parent: string, pattern: RegExp): string[] {
  const names = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
  return names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).map((name) => join(parent, name, 'bin'));
}

function readCommandOutput(program: string, flag: string): string {
  const { status, stdout } = spawnSync(program, [flag], { encoding: 'utf8' });
  return status === 0 ? stdout.trim() : '';
}
