// Passes mutated inputs to the parsers of this project. Exits with code 1 after a crash, or if an input took too long.
import { printLines, formatTable } from '../src/cli/support/output.js';
import { fuzzTarget } from '../test/support/fuzzing/fuzz.js';
import { FUZZ_TARGETS } from '../test/support/fuzzing/targets.js';
import { Random } from '../test/support/seeded-random.js';

const MAX_INPUT_MS = 1000;
const [inputCount = '20000', seed = '2'] = process.argv.slice(2);
const rows = [['PARSER', 'ACCEPTED', 'REJECTED', 'SLOWEST MS']];
for (const target of FUZZ_TARGETS) {
  const { acceptedCount, rejectedCount, slowestMs, findings } = await fuzzTarget(
    target,
    new Random(seed),
    Number(inputCount),
  );
  for (const finding of findings) console.log(`${target.name}: ${finding}`);
  rows.push([target.name, String(acceptedCount), String(rejectedCount), slowestMs.toFixed(0)]);
  if (findings.length > 0 || slowestMs > MAX_INPUT_MS) process.exitCode = 1;
}
printLines(formatTable(rows));
