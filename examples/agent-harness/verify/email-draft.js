// Checks an email draft against the rules in skills/email.md.
import { readFileSync } from 'node:fs';

const [, file] = process.argv.slice(2);
const draft = readFileSync(file, 'utf8');

const violations = [
  !/^To: \S+@\S+\.\S+/m.test(draft) && 'The draft has no recipient in a "To:" line.',
  !/^Subject: \S.{0,77}$/m.test(draft) && 'The draft needs a subject of at most 78 characters.',
  /\{\{.*\}\}|\[(name|company)\]/i.test(draft) && 'The draft contains an unfilled placeholder.',
  draft.split(/\s+/).length > 250 && 'The draft has more than 250 words.',
].filter(Boolean);

for (const violation of violations) console.log(violation);
process.exitCode = violations.length > 0 ? 1 : 0;
