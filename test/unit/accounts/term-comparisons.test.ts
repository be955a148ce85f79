import { expect, test } from 'vitest';
import { isSearchedColumn, parseTermComparisons } from '../../../src/domain/accounts/term-comparisons.js';

const parseStatement = (statement) => parseTermComparisons(statement.replaceAll('TERM', '{{ai:account}}'));

test.each([
  ['email = TERM', ['equality']],
  ['lower(email) = lower(trim(TERM))', ['equality']],
  [`phone = replace(TERM, ' ', '')`, ['equality']],
  ['lower(TERM) = any(emails)', ['equality']],
  ['TERM in (email, phone)', ['equality']],
  [`name ilike '%' || TERM || '%' or id::text = TERM`, ['like', 'equality']],
  [`lower(name) like concat('%', lower(TERM), '%')`, ['like']],
  [`name ilike '%' || replace(TERM, ' ', '%')`, ['other']],
  [`TERM ilike name || '%'`, ['other']],
  ['name >= TERM', ['other']],
  ['name % TERM', ['other']],
  ['soundex(name) = soundex(TERM)', ['other']],
  ['strpos(name, TERM) = 1', ['other']],
  ['left(name, length(TERM)) = TERM', ['other', 'other']],
])('the condition %s has the operators %j', (condition, expectedOperators) => {
  const comparisons = parseStatement(`select id, name from customers where ${condition}`);
  expect(comparisons.map(({ operator }) => operator)).toEqual(expectedOperators);
});

test('a column is searched only if a condition with the term names it', () => {
  const comparisons = parseStatement(`
    select id, name, plan, status, account, email, fields->>'ref' as ref, similarity(name, TERM) from customers c
    where status = 'active' and (c.email = TERM or fields->>'ref' = TERM) order by plan`);
  const columns = ['plan', 'status', 'account', 'email', 'ref'];
  expect(columns.filter((column) => isSearchedColumn(comparisons, column))).toEqual(['email', 'ref']);
});
