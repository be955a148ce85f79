import { globSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';

const LOG_TABLE_SQL = /\b(from|join|into|update|analyze) (events|tree_nodes|system_of_record)\b/;

test('only the log repository contains SQL on the tables of the log', () => {
  const readCode = (file) => readFileSync(file, 'utf8').replace(/^\s*(\/\/|\/?\*).*$/gm, '');
  const files = globSync('{src/{modules,infrastructure},projections}/**/*.ts').filter((file) =>
    LOG_TABLE_SQL.test(readCode(file)),
  );
  expect([...new Set(files.map(dirname))]).toEqual(['src/infrastructure/log']);
});
