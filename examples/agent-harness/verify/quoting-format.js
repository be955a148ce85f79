// Checks a quote against the rules in skills/quote.md. The last line that a gate prints becomes its reason.
import { readFileSync } from 'node:fs';

const [, file] = process.argv.slice(2);
const lines = readFileSync(file, 'utf8').split(/\r?\n/);

const violations = lines.flatMap((line, index) => {
  const amounts = line.match(/₹ ?[\d,.]*\d/g) ?? [];
  const images = [...line.matchAll(/!\[[^\]]*\]\(([^)]*)\)/g)].map(([, path]) => path);
  return [
    ...amounts
      .filter((amount) => !/^₹(\d{1,3}|\d\d?(,\d\d)*,\d{3})(\.\d\d)?$/.test(amount))
      .map((amount) => `Rule A: "${amount}" in line ${index + 1} is not grouped like ₹1,20,000.`),
    ...images.filter((path) => /\s/.test(path)).map((path) => `Rule B: the image path "${path}" has a space.`),
  ];
});
if (!lines.some((line) => /^Total: ₹\d/.test(line)))
  violations.push('Rule C: there is no line such as "Total: ₹1,20,000".');

for (const violation of violations) console.log(violation);
process.exitCode = violations.length > 0 ? 1 : 0;
