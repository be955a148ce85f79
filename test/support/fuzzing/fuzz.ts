import type { Random } from '../seeded-random.js';

export interface FuzzTarget {
  name: string;
  /** Valid inputs, which the fuzzer mutates. */
  samples: Buffer[];
  /** Fragments of the format's syntax, which the fuzzer inserts and repeats. */
  tokens: string[];
  /** Throws an `expectedError` to reject `input`. Any other error is a finding. */
  parse(input: Buffer): unknown;
  expectedError: abstract new (...args: never[]) => Error;
}

export interface FuzzReport {
  acceptedCount: number;
  rejectedCount: number;
  slowestMs: number;
  findings: string[];
}

const MAX_INPUT_BYTES = 256 * 1024;

/** Passes `inputCount` mutated samples to `target`. */
export async function fuzzTarget(target: FuzzTarget, random: Random, inputCount: number): Promise<FuzzReport> {
  const report: FuzzReport = { acceptedCount: 0, rejectedCount: 0, slowestMs: 0, findings: [] };
  for (let index = 0; index < inputCount && report.findings.length < 5; index++) {
    let input = random.pickItem(target.samples);
    for (let count = random.pickItem([0, 1, 1, 1, 1, 2, 2, 3, 8]); count > 0; count--)
      input = mutateInput(input, target.tokens, random).subarray(0, MAX_INPUT_BYTES);
    const startMs = performance.now();
    try {
      await target.parse(input);
      report.acceptedCount++;
    } catch (error) {
      if (error instanceof target.expectedError) report.rejectedCount++;
      else
        report.findings.push(
          `Input ${index}, of ${input.length} bytes: ${(error as Error).stack?.slice(0, 600) ?? ''}`,
        );
    }
    report.slowestMs = Math.max(report.slowestMs, performance.now() - startMs);
  }
  return report;
}

/** Replaces one range of `input`. Repetitions are long enough to expose quadratic time and deep recursion. */
function mutateInput(input: Buffer, tokens: readonly string[], random: Random): Buffer {
  const start = random.drawInteger(input.length + 1);
  const end = Math.min(input.length, start + random.pickItem([0, 1, 1, 2, 8, 64, input.length]));
  const token = Buffer.from(random.pickItem(tokens));
  const repeatBytes = (bytes: Buffer): Buffer =>
    bytes.length === 0 ? bytes : Buffer.alloc(bytes.length * Math.ceil(20_000 / bytes.length), bytes);
  const replacements = {
    nothing: () => Buffer.alloc(0),
    byte: () => Buffer.of(random.drawInteger(256)),
    token: () => token,
    copy: () => input.subarray(random.drawInteger(input.length + 1)).subarray(0, 200),
    repeatedToken: () => repeatBytes(token),
    repeatedRange: () => repeatBytes(input.subarray(start, end)),
  };
  const kind = random.pickKey({ nothing: 5, byte: 8, token: 10, copy: 4, repeatedToken: 1, repeatedRange: 1 });
  return Buffer.concat([input.subarray(0, start), replacements[kind](), input.subarray(end)]);
}
