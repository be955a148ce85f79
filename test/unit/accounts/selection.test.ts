import { expect, test } from 'vitest';
import { selectAccount } from '../../../src/domain/accounts/selection.js';

const createCandidates = (...names) => names.map((name, index) => ({ id: `id-${index}`, name, aliases: [] }));

/** Returns the name of the selected candidate, or the error code. */
function selectName(term, candidates, isTruncated?) {
  try {
    return selectAccount(term, candidates, isTruncated).name;
  } catch (error) {
    return error.code;
  }
}

test.each([
  ['Nimbus', 'Nimbus Corp'],
  ['lovelace', 'Ada Lovelace'],
  ['Acme', 'Acme, Inc.'],
  ['Acme Co', 'Acme Co., Ltd.'],
  ['India', 'Acme (India) Pvt Ltd'],
  ['Studio 57', 'Studio 57 Ltd'],
  ['3M', '3M Company'],
  ['H&M', 'H&M Group'],
  ['Meta', 'Metabolic Meta Labs'],
  ['कमल', 'कमल शर्मा'],
  ['云杉', '云杉科技有限公司'],
  ['田中', '田中太郎'],
  ['ABC', 'ABC商事'],
  ['สยาม', 'บริษัทสยามซีเมนต์'],
  ['X', 'X'],
  ['57', '57'],
  ['Ltd', 'LTD'],
])('%j selects the only candidate %j', (term, name) => {
  expect(selectName(term, createCandidates(name))).toBe(name);
});

test.each([
  ['Meta', 'Metabolic Health'],
  ['bolic Health', 'Metabolic Health'],
  ['Studio 5', 'Studio 57'],
  ['57', 'Studio 57'],
  ['B', 'Plan B'],
  ['&', 'Smith & Sons'],
  ['Ltd', 'Acme Ltd'],
  ['Co.,Ltd.', 'Acme Co.,Ltd.'],
  ['S.A.', 'Acme S.A.'],
  ['The', 'The Hive'],
  ['Neil', "Ann O'Neil"],
  ['Tech', 'Bio-Tech'],
  ['lee@acme.com', 'ann.lee@acme.com'],
  ['कमल', 'कमला शर्मा'],
  ['云', '云杉科技'],
  ['杉科', '云杉科技'],
  ['王伟', '王伟明'],
  ['有限公司', '云杉科技有限公司'],
  ['メタ', '株式会社メタル工業'],
  ['จำกัด', 'บริษัท สยาม จำกัด'],
])('%j does not select the only candidate %j', (term, name) => {
  expect(selectName(term, createCandidates(name))).toBe('no-match');
});

test.each([
  ['id-1', ['id-1', 'Zenith'], 'Zenith'],
  ['ID-1', ['id-1', 'Zenith'], 'ambiguous'],
  ['Acme', ['Acme Corp', 'ACME'], 'ACME'],
  ['Acme', ['Acme', 'Acmé'], 'ambiguous'],
  ['Meta', ['Metabolic Health', 'Meta Platforms'], 'Meta Platforms'],
  ['Meta', ['Metabolic Health', 'Metal Works'], 'ambiguous'],
  ['Nimbus', ['Nimbus Corp', 'Nimbus Labs'], 'ambiguous'],
])('%j among %j gives %j', (term, names, expectedResult) => {
  expect(selectName(term, createCandidates(...names))).toBe(expectedResult);
});

test('only an exact match selects from a truncated list', () => {
  expect(selectName('Meta', createCandidates('Metal Works', 'Meta Platforms'), true)).toBe('ambiguous');
  expect(selectName('Meta', createCandidates('Metal Works', 'Meta'), true)).toBe('Meta');
});
