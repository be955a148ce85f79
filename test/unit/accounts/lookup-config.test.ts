import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseConfigText } from '../parse-config.js';

test.each([
  [
    'a LIMIT',
    'select * from (select id, name from deals where name ilike {{ai:account}} limit 1) d',
    /hide ambiguous matches/,
  ],
  ['no placeholder', 'select id, name from deals -- {{ai:account}}', /exactly one placeholder/],
  ['a placeholder inside quotes', `select id, name from deals where name ilike '%{{ai:account}}%'`, /inside quotes/],
  ['a regular expression', 'select id, name from deals where name ~* {{ai:account}}', /could match everything/],
  ['two statements', 'select 1 as id, {{ai:account}} as name; delete from deals', /one statement/],
])('the configuration rejects a pinned lookup with %s', (_, statement, message) => {
  expect(() => parseConfigText(stringify({ lookup: { database: 'postgres:///crm', statement } }))).toThrow(message);
});
