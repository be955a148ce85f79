import Big from 'big.js';
import * as fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { compileBooleanExpression } from '../../../src/domain/cel/expression.js';
import { parseJson } from '../../../src/domain/json.js';
import { compileCondition } from '../../../src/domain/policies/condition.js';
import { DAY_MS, HOUR_MS } from '../../../src/domain/time.js';

// The service's parser stores `card` and `precise` as strings, because a double would round them.
const facts = parseJson(
  Buffer.from(`{"seats":"10","used":"57.5","zip":"007","word":"ten","blank":"","spaces":" \\t","none":null,"vip":"false",
  "count":3,"tags":["a","1"],"sparse":["a",null],"nested":{"constructor":1,"__proto__":2,"n":"4","7":true},
  "long":"${'a'.repeat(40)}!","card":4000123456789010099,"round":4000123456789010000,"precise":0.30000000000000000001,
  "tenth":0.1,"a":"12","b":"34","dash":"-","email":"ana@","created":"2026-08-23 10:00:00.000001+02"}`),
);
const input = {
  action: 'refund',
  arguments: { amount: 100, limit: '9', code: '1234' },
  facts,
  account: 'nimbus',
  proposer: 'agent',
  now: new Date('2026-08-24'),
  history: { count: () => 0, sum: () => new Big(0) },
};
const evaluateCondition = (source, overrides = {}) => compileCondition(source).evaluate({ ...input, ...overrides });
const createList = (length, createElement) => Array.from({ length }, (_, index) => createElement(index));

function testTrue(sources) {
  test.each(sources)('%s is true', (source) => {
    expect(evaluateCondition(source)).toBe(true);
    expect(evaluateCondition(`!(${source})`)).toBe(false);
  });
}

function testUndecidable(cases) {
  test.each(cases)('%s is undecidable', (source, message) => {
    for (const condition of [compileCondition(source), compileCondition(`!(${source})`)])
      expect(() => condition.evaluate(input)).toThrow(message);
  });
}

describe('coercion', () => {
  testTrue([
    'facts.seats > 9 && facts.seats > arguments.limit && !(facts.seats != 10) && facts.used > 50',
    'facts.seats == "10" && facts.seats in [10, 20] && facts.seats in ["10"] && facts.seats.startsWith("1")',
    '"100.0000000000000000" > "50.0000000000000000"',
    'facts.zip == "007" && facts.nested.n + 1 == 5 && facts.b - facts.a == 22',
    'facts.vip == false && !facts.vip',
    'arguments.amount <= facts.seats * 10',
    'account == "nimbus" && proposer == "agent" && action == "refund"',
    'now - timestamp("2026-08-01") < duration("720h") && "2026-08-23T10:00:00.346507+00:00" < now',
    '"2026-08-23 10:00:00+02" + duration("1h") > "2026-08-23T08:30:00"',
    'facts.count in {3: "a"} && 7 in facts.nested && facts.tags[facts.count - 2] == "1"',
  ]);
  testUndecidable([
    ['facts.word != 10', 'Expected a number, received a non-numeric string, in facts.word != 10'],
    ['(facts.word + 1) * 2 < 10', /, in facts.word \+ 1$/],
    ['(facts.count + 1) * (facts.word) < 10', /, in \(facts.count \+ 1\) \* \(facts.word\)$/],
    ['facts.word <= facts.long', /neither a number nor a time/],
    ['facts.word in [1, 2]', /Expected a number/],
    ['facts.count != true', /Expected a number/],
    ['facts.tags != "USD"', /different types/],
    ['facts.zip != "7"', /equal as numbers/],
    ['facts.zip in facts.nested', /equal/],
    ['facts.word != true', /Expected true or false/],
    ['facts.count', /Expected true or false/],
  ]);
});

describe('missing values', () => {
  testTrue([
    '!has(facts.none) && !("none" in facts) && facts.?absent.orValue(0) == 0 && facts.?none.orValue(1) == 1',
    'facts.?absent.deeper.orValue(2) == 2 && !has(facts.?absent.deeper) && !facts.tags[?2].hasValue()',
    'facts.?count.orValue(facts.absent) == 3 && facts.?absent.or(facts.?count).value() == 3',
    'facts.count != null && facts.?absent.orValue(null) == null && facts.sparse.filter(x, x != null) == ["a"]',
    '!has(facts.constructor) && facts.nested.constructor == 1 && facts.nested["__proto__"] == 2',
    '(facts.absent > 0 || facts.count == 3) && !(facts.absent > 0 && facts.count == 4)',
  ]);
  testUndecidable([
    ['facts.absent < 1', /^facts.absent is missing$/],
    ['facts.none != 0', /^facts.none is missing$/],
    ['facts.sparse[1] != "b"', /^facts.sparse\[1\] is missing$/],
    ['facts.tags[-1] != "b"', /is missing/],
    ['has(facts.absent.deeper)', /^facts.absent is missing$/],
    ['facts.sparse.all(tag, tag != "b")', /^tag is null/],
    ['"b" in facts.sparse', /is null/],
    ['facts.absent > 0 || facts.count == 4', /is missing/],
    ['facts.word.?length.orValue(0) == 0', /Expected a map/],
  ]);

  test.each(['has(facts.x)', 'facts.?x.orValue(0) == 0', 'size(facts) == 0', '"x" in facts', 'has(facts.x) || true'])(
    '%s is undecidable if the facts are erased or stale',
    (source) => expect(() => evaluateCondition(source, { facts: undefined })).toThrow(/facts are erased or stale/),
  );

  test('a condition that does not read the facts is decided without them', () => {
    expect(evaluateCondition('action != "upgrade" || facts.count > 0', { facts: undefined })).toBe(true);
  });
});

describe('blank values', () => {
  testTrue([
    'facts.blank == "" && size(facts.blank) == 0 && facts.word != "" && facts.spaces.trim() == ""',
    'facts.blank in ["a", ""] && "blank" in facts && string(facts.blank) == ""',
    'facts.blank == "" || facts.blank != "frozen"',
    '!(facts.blank != "" && facts.blank != "frozen")',
    'facts.?absent.orValue("") != "frozen" && !facts.?absent.orValue("").lowerAscii().contains("x")',
    '!("a" in facts.?absent.orValue("").split(",")) && facts.tags.filter(tag, false).join() != "a"',
  ]);

  const sources = [
    'X != "frozen"',
    'X == X',
    'X != 0',
    'X != null',
    'X < now',
    'X',
    'X in ["frozen"]',
    'X in []',
    'X in facts.nested',
    '"a" in [X]',
    '[X] != ["a"]',
    '{"k": X} != {"k": "a"}',
    'has(X)',
    'optional.of(X).hasValue()',
    'optional.of(X).orValue("active") != "frozen"',
    'int(X) == 0',
    'uint(X) == 0',
    'double(X) == 0',
    'bool(X)',
    'size(bytes(X)) < 9',
    'timestamp(X) < now',
    'duration(X) < duration("1h")',
    'string(X) != "frozen"',
    'X.trim().lowerAscii() != "frozen"',
    'X.endsWith("@example.com")',
    'X.matches("frozen")',
    'X.indexOf("a") < 0',
    'size(X.split(",")) == 1',
    '[X, "a"].join() != "b"',
    'account.startsWith(X)',
    'account.contains(X)',
    'account.matches(X)',
    'account.startsWith("nim" + X)',
    'now.getHours(X) == 0',
  ];
  testUndecidable(
    sources.flatMap((source) =>
      ['facts.blank', 'facts.spaces'].map((field) => [source.replaceAll('X', field), /is blank/]),
    ),
  );
  testUndecidable([
    ['facts.blank != "frozen"', /^facts.blank is blank, in facts.blank != "frozen"$/],
    ['facts.spaces != ""', /is blank/],
    ['size(facts.spaces) > 0', /is blank/],
    ['facts.email.split("@")[1] != "example.com"', /is blank/],
  ]);
});

describe('numbers', () => {
  testTrue([
    '0.1 + 0.2 == 0.3 && facts.tenth + 0.2 == 0.3 && facts.tenth * 3 == 0.3 && 1.1 * 1.1 == 1.21',
    'facts.precise > 0.3 && facts.precise == 0.30000000000000000001 && 1e-400 > 0',
    'facts.card == 4000123456789010099 && facts.card != 4000123456789010001 && facts.card != "4000123456789010001"',
    '!(facts.card in [4000123456789010001]) && int(facts.card) % 100 == 99 && facts.card - 99 == facts.round',
    'facts.round == 4000123456789010000 && int(facts.round) == 4000123456789010000 && facts.round < facts.card',
    'arguments.amount / 30 * 3 == 10 && 1.0 / -3 < 0 && 5.5 % 2 == 1.5 && -5.5 % 2 == -1.5',
    '7 / 2 == 3 && -7 / 2 == -3 && -7 % 2 == -1 && facts.count / 2 == 1.5 && (facts.count + 1) * -2 == -8',
    '-9223372036854775808 < 0 && 18446744073709551615u - 1u == 18446744073709551614 && 0x10 == 16',
    'int(-7.9) == -7 && int("+12") == 12 && uint("12") == 12u && int(12u) == 12 && double("1.5e3") == 1500',
    'string(facts.tenth + 0.2) == "0.3" && string(facts.count) == "3" && string(1.0 / 8) == "0.125"',
    'type(facts.count) == double && type(1) == int && type(1u) == uint && type(now) == google.protobuf.Timestamp',
  ]);
  testUndecidable([
    ['1 / (facts.count - 3) > 0', /Division by zero/],
    ['1 % (int(facts.count) - 3) > 0', /Division by zero/],
    ['int(facts.count) + 9223372036854775807 > 0', /range of int/],
    ['-(int(facts.count) - 9223372036854775807 - 4) > 0', /range of int/],
    ['uint(facts.count) - 4u > 0', /range of uint/],
    ['int(facts.card * 10) > 0', /range of int/],
    ['string(1 / facts.count) != "a"', /no finite decimal/],
  ]);

  test.each([
    ...['0x10', '0b1', '1.5', '1e3', ' 1', '1_000', '-', '9223372036854775808'].map((text) => ['int', text]),
    ...['0x10', 'NaN', 'Infinity', '1,000', '.', 'e5', '1 ', '1e401'].map((text) => ['double', text]),
    ['uint', '-1'],
    ['bool', 'yes'],
    ['timestamp', '2026-02-30'],
    ['timestamp', 'infinity'],
    ...['s', '1', '-', '1h x', '30d'].map((text) => ['duration', text]),
  ])('%s("%s") is undecidable', (name, text) => {
    const condition = compileCondition(`string(${name}(facts.text)) != "a"`);
    expect(() => condition.evaluate({ ...input, facts: { text } })).toThrow(`, in ${name}(facts.text)`);
  });

  test('arithmetic on numbers and numeric strings agrees with decimal arithmetic', async () => {
    const condition = compileCondition(
      'double(facts.x) + facts.y == facts.sum && facts.x * facts.y == facts.product && (facts.x < facts.y) == facts.isLess',
    );
    const decimal = fc
      .tuple(fc.bigInt(-(10n ** 22n), 10n ** 22n), fc.nat(22))
      .map(([digits, scale]) => `${digits}e-${scale}`);
    const operand = fc.oneof(
      decimal.map((text) => new Big(text).toFixed()),
      decimal.map(Number),
    );
    const property = fc.property(operand, operand, (x, y) => {
      const left = new Big(x);
      const expected = { sum: left.plus(y).toFixed(), product: left.times(y).toFixed(), isLess: left.lt(y) };
      return condition.evaluate({ ...input, facts: { x, y, ...expected } });
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe('strings and collections', () => {
  testTrue([
    '"12" + "34" == "1234" && facts.a + facts.b == "1234" && size(facts.a + facts.b) == 4',
    'string(facts.a + facts.b) == arguments.code && string(facts.a) + string(facts.b) == arguments.code',
    'double(facts.a) + double(facts.b) == 46 && facts.a + "-" + facts.b == "12-34"',
    '(facts.count > 5 ? "big" : "small") + "!" == "small!"',
    '!facts.long.matches("^(a+)+$") && matches(account, "^n") && facts.long.matches(facts.tags[0])',
    'size("a😀b") == 3 && "a😀b".indexOf("b") == 2 && "a😀b😀".lastIndexOf("😀", 2) == 1 && "a😀b".substring(1, 2) == "😀"',
    '"a😀".split("") == ["a", "😀"] && "a,b,c".split(",", 2) == ["a", "b,c"] && facts.tags.join("-") == "a-1"',
    '"ÀB".lowerAscii() == "Àb" && "àb".upperAscii() == "àB" && size(bytes("é")) == 2 && string(b"a" + b"b") == "ab"',
    'facts.tags.exists(tag, tag == "a") && "seats" in facts && [] == [] && {"a": 1}["a"] == 1',
    '[1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 2].exists_one(x, x == 2) && facts.tags + [2] == ["a", 1, 2]',
    '[1, 2].all(x, [3].all(y, [4].all(x, x == 4) && x < y)) && {"a": 1, "b": 2}.all(key, key != "c")',
    'facts.tags.exists(tag, tag == 1) && cel.bind(limit, facts.count * 2, limit + limit == 12)',
    '{"a": [1]} == {"a": [1.0]} && {"a": 1} != {"b": 1} && size({"a": 1}) == 1',
  ]);
  testUndecidable(
    [
      'facts.a + facts.b <= 100',
      'facts.a + facts.b >= arguments.limit',
      'facts.a + facts.b != arguments.code',
      'facts.a + facts.b + facts.a + 1 > 100',
      'facts.used + facts.used != facts.seats',
      'facts.dash + facts.b <= 100',
      'facts.a + facts.?absent.orValue("0") > 100',
      'int(facts.a + facts.b) > 100',
      'facts.a + facts.b in [46]',
      'cel.bind(total, [facts.a + facts.b], total[0] > 100)',
    ].map((source) => [source, /concatenated.*double\(a\) \+ double\(b\)/]),
  );

  test('`in` gives the same result on an indexed list as `exists` does', async () => {
    const conditions = ['facts.x in facts.list', 'facts.list.exists(y, facts.x == y)'].map(compileCondition);
    const values = [
      7,
      7.5,
      0,
      1e21,
      '7',
      '07',
      '7.50',
      '-0',
      '1e+21',
      `1${'0'.repeat(21)}`,
      'a',
      'true',
      true,
      '',
      null,
      [7],
    ];
    const list = fc
      .subarray(values, { minLength: 1, maxLength: 3 })
      .chain((elements) => fc.array(fc.constantFrom(...elements), { minLength: 9, maxLength: 12 }));
    const property = fc.property(fc.constantFrom(...values), list, (x, elements) => {
      const [actual, expected] = conditions.map((condition) => {
        try {
          return condition.evaluate({ ...input, facts: { x, list: elements } });
        } catch {
          return 'undecidable';
        }
      });
      expect(actual).toBe(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe('time', () => {
  afterEach(() => vi.unstubAllEnvs());

  testTrue([
    'int(now) == 1787529600 && timestamp(1787529600) == now && int(timestamp("1969-12-31T23:59:59.5Z")) == -1',
    'string(now) == "2026-08-24T00:00:00Z" && string(timestamp(facts.created)) == "2026-08-23T08:00:00.000001Z"',
    'facts.created > "2026-08-23T08:00:00Z" && now - facts.created == duration("15h59m59.999999s")',
    'string(duration("-1.5s")) == "-1.5s" && duration("0") == duration("1h") - duration("60m") && now + duration("1ns") > now',
    'duration("90m").getHours() == 1 && duration("90m").getMinutes() == 90 && duration("2.5s").getMilliseconds() == 500',
  ]);

  const accessors = 'FullYear Month Date DayOfMonth DayOfWeek DayOfYear Hours Minutes Seconds Milliseconds'.split(' ');
  describe.each(['UTC', 'America/New_York', 'Australia/Lord_Howe'])('with the host in %s', (hostZone) => {
    test.each([
      ['2026-07-01T00:00:05.250Z', '', [2026, 6, 1, 0, 3, 181, 0, 0, 5, 250]],
      // 02:30 on this day does not exist in New York.
      ['2026-03-07T21:00:00Z', '"Asia/Kolkata"', [2026, 2, 8, 7, 0, 66, 2, 30, 0, 0]],
      ['2026-03-08T07:00:00Z', '"America/New_York"', [2026, 2, 8, 7, 0, 66, 3, 0, 0, 0]],
      ['2025-01-01T01:00:00Z', '"-03:30"', [2024, 11, 31, 30, 2, 365, 21, 30, 0, 0]],
      ['2024-12-31T23:00:00Z', '"01:00"', [2025, 0, 1, 0, 3, 0, 0, 0, 0, 0]],
      ['0050-01-01T00:00:00Z', '"UTC"', [50, 0, 1, 0, 6, 0, 0, 0, 0, 0]],
    ])('the accessors read %s in the zone %s', (time, zone, expected) => {
      vi.stubEnv('TZ', hostZone);
      const source = `[${accessors.map((name) => `now.get${name}(${zone})`).join()}] == [${expected.join()}]`;
      expect(evaluateCondition(source, { now: new Date(time) })).toBe(true);
    });
  });
});

describe('history', () => {
  test('count and sum receive their literals, and the sum is exact', () => {
    const refunds = [
      { ageMs: HOUR_MS, amount: '0.1' },
      { ageMs: 20 * DAY_MS, amount: '9007199254740993' },
    ];
    const getRefunds = (windowMs) => refunds.filter(({ ageMs }) => ageMs <= windowMs);
    const history = {
      count: (windowMs) => getRefunds(windowMs).length,
      sum: (argument, windowMs) => getRefunds(windowMs).reduce((sum, refund) => sum.plus(refund[argument]), new Big(0)),
    };
    const condition = compileCondition(
      'history.sum("amount", "30d") + 0.2 == 9007199254740993.3 && history.count("2h") == 1',
    );
    expect(condition.historyWindowMs).toBe(30 * DAY_MS);
    expect(condition.evaluate({ ...input, history })).toBe(true);
  });

  test('an error of the history makes the condition undecidable', () => {
    const error = new Error('An earlier amount was erased');
    const sum = () => {
      throw error;
    };
    expect(() => evaluateCondition('history.sum("amount", "1d") < 5', { history: { sum } })).toThrow(error);
  });

  test('a call in a loop reads the history once', () => {
    let callCount = 0;
    const history = { count: () => ++callCount };
    expect(evaluateCondition('facts.tags.all(tag, history.count("1d") == 1)', { history })).toBe(true);
  });
});

describe('compilation', () => {
  test.each([
    ['true', true],
    ['1 > 2 || "facts" == "now"', false],
    ['[1].all(facts, facts == 1)', true],
    ['true || facts.vip', undefined],
    ['history.count("1d") < 1', undefined],
  ])('the constant value of %s is %s', (source, expected) => {
    expect(compileCondition(source).constantValue).toBe(expected);
  });

  test('a condition without history has no window', () => {
    expect(compileCondition('action != "history.count(\'1d\')"').historyWindowMs).toBe(0);
  });

  test.each([
    ['argument.amount > 1', 'Unknown variable: argument, in argument.amount > 1 (did you mean "arguments"?)'],
    ['summary == ""', /^Unknown variable: summary,.*known: action, arguments, facts, account, proposer, now, history/],
    ['constructor == 1', /^Unknown variable: constructor/],
    ['facts.tags.all(tag, true) && tag == 1', /^Unknown variable: tag/],
    ['histroy.count("1d") < 1', /^Unknown variable: histroy.*"history"/],
    ['history.total("1d") < 1', /^Unknown function: history.total.*history.count, history.sum/],
    ['history.cuont("1d") < 1', /did you mean "history.count"/],
    ['history.count < 1', /Expected a call of history.count or history.sum/],
    ['history.count() < 1', /history.count\(window\): expected 1, received 0/],
    ['history.count(arguments.window) < 1', /window of history.count to be a string literal/],
    ['history.sum(arguments.amount, "1d") < 1', /argument of history.sum to be a string literal/],
    ['history.sum("a..b", "1d") < 1', /dotted path, received "a..b"/],
    ['history.count("0d") < 1', /positive duration such as 30d, received "0d"/],
    ['history.count("1 month") < 1', /received "1 month"/],
    ['now.foo == 1', /^Unknown field: foo/],
    ['has(account.name)', /^Unknown field: name/],
    ['(now - duration("1h")).foo == 1', /^Unknown field: foo/],
    ['now.getHour() == 1', /^Unknown method: getHour.*"getHours"/],
    ['facts.word.startswith("a")', /did you mean "startsWith"/],
    ['sizeof(facts.tags) == 1', /^Unknown function: sizeof.*"size"/],
    ['action.getHours() == 1', /receiver of getHours to be of type timestamp or duration, received string/],
    ['facts.word.contains(1)', /argument 1 of contains/],
    ['facts.word.contains()', /contains: expected 1, received 0/],
    ['facts.tags.all(true)', /all: expected 2, received 1/],
    ['has(facts)', /argument of has/],
    ['facts.word.matches("(a")', /^Invalid regular expression: missing closing \).*\(a/],
    ['matches(facts.word, "(?=a)")', /^Invalid regular expression/],
    ['now.getHours("Europe/Berln") > 9', /^Unknown time zone.*Europe\/Berln.*did you mean "Europe\/Berlin"/],
    ['now.getHours("+25:00") > 9', /^Unknown time zone.*\+25:00/],
    ['now.getHours("2026-01-01T00:00Z") > 9', /^Unknown time zone/],
    ['now - facts.created < duration("30d")', /720h, in duration\("30d"\)/],
    ['now > timestamp("2026-02-30")', /in timestamp\("2026-02-30"\)/],
    ['facts.created < "2026-13-01"', /neither a number nor a time.*2026-13-01/],
    ['now > 5', /Expected a number, received a value of type timestamp/],
    ['facts.?count > 1', /type optional/],
    ['facts.?count != null', /optional with null/],
    ['int("") == 0', /in int\(""\)/],
    ['0.0 / 0.0 > 0.5', /Division by zero/],
    ['{"a": 1, "a": 2}.a == 1', /duplicate key/],
    ['facts.seats >', /^Unexpected token: EOF,/],
    ['facts.count + 1', /^Expected a boolean expression,/],
    ['size(facts.tags) && true', /^Expected a boolean expression,/],
  ])('%s does not compile', (source, message) => expect(() => compileCondition(source)).toThrow(message));

  test('a caller declares its own variables', () => {
    const declarations = { variables: { row: { type: 'map', read: (row) => row } } };
    expect(compileBooleanExpression('row.amount > 9', declarations).evaluate({ amount: '10' })).toBe(true);
    expect(() => compileBooleanExpression('facts.amount > 9', declarations)).toThrow(/^Unknown variable: facts/);
  });
});

describe('cost', () => {
  const largeFacts = {
    invoices: createList(5000, (index) => `INV-${index}`),
    cards: createList(5000, (index) => String(4000123456789010001n + BigInt(index))),
    items: createList(18_000, (index) => ({ amount: index + 0.25 })),
    text: 'ab'.repeat(200_000),
    digits: '9'.repeat(100_000),
    exponent: '1e999999999',
    pattern: `(${'a'.repeat(200)}){1000}`,
  };
  const largeInput = {
    ...input,
    facts: largeFacts,
    arguments: { ids: largeFacts.invoices.slice(3000), cards: largeFacts.cards.slice(3000) },
  };
  const repeatBinding = (initial, step, count) =>
    `cel.bind(x, ${initial}, ${`cel.bind(x, ${step}, `.repeat(count)}x == x${')'.repeat(count + 1)}`;

  test.each([
    'arguments.ids.all(id, id in facts.invoices)',
    'arguments.cards.all(card, card in facts.cards)',
    'facts.invoices.all(id, !(id + "x" in arguments.ids))',
    'facts.items.all(item, item.amount > 0)',
    'size(facts.text) == 400000 && !facts.text.contains("abc")',
  ])('%s is within the limit on every evaluation', (source) => {
    const condition = compileCondition(source);
    expect(createList(4, () => condition.evaluate(largeInput))).toEqual([true, true, true, true]);
  });

  test.each([
    ['nested loops', 'arguments.ids.all(id, facts.invoices.exists(invoice, invoice == id))'],
    ['nested loops before `|| true`', 'facts.items.all(x, facts.items.all(y, true)) || true'],
    ['errors in a loop', 'facts.items.exists(item, item.absent > 0)'],
    ['deep equality in a loop', 'arguments.ids.all(id, facts.items == facts.items)'],
    ['string growth', repeatBinding('facts.text', 'x + x', 30)],
    ['list growth', repeatBinding('facts.invoices', 'x + x', 30)],
    ['nested list growth', repeatBinding('[action]', '[x, x]', 40)],
    ['a join', 'facts.invoices.join(facts.text) != ""'],
    ['a substring search', 'facts.text.contains(facts.digits)'],
    ['a regular expression on a large string', 'facts.text.matches("[ab]*a[ab]{20}c")'],
    ['a large regular expression from the input', 'action.matches(facts.pattern)'],
  ])('the limit stops %s', (_, source) => {
    const condition = compileCondition(source);
    expect(() => condition.evaluate(largeInput)).toThrow('The condition exceeds the cost limit of 250,000 steps');
  });

  test.each([
    ['facts.digits > 1', /more than 400 characters/],
    ['int(facts.digits) > 1', /more than 400 characters/],
    ['double(facts.exponent) > 1', /exponent/],
    [repeatBinding('facts.cards[0]', 'x * x', 10), /more than 1000 digits/],
  ])('%s exceeds the size of a number', (source, message) => {
    expect(() => evaluateCondition(source, largeInput)).toThrow(message);
  });

  test('a condition reads only the fields that it names', () => {
    const lazyFacts = {
      count: 3,
      get items() {
        throw new Error('The field "items" was read');
      },
    };
    expect(evaluateCondition('facts.count == 3', { facts: lazyFacts })).toBe(true);
  });
});
