import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseConfigText } from '../parse-config.js';

const createNoteConfig = (statement) => ({ note: { database: 'postgres:///crm', statement } });
const createWebhookConfig = (url) => ({ webhooks: [{ name: 'a', url, events: ['note'] }] });

test.each([
  [
    'a note statement without {{account}}',
    createNoteConfig('update deals set note = {{note}}'),
    /needs \{\{account\}\}/,
  ],
  [
    'a note statement that is a select',
    createNoteConfig(
      'with u as (update deals set note = {{note}} where id = {{account}} returning 1) select count(*) from u',
    ),
    /must be an insert/,
  ],
  ['a webhook without a secret', createWebhookConfig('http://127.0.0.1'), /secret must be/],
  [
    'a list of secrets of which one is too short',
    { webhooks: [{ name: 'a', url: 'http://127.0.0.1', events: ['note'], secret: ['A'.repeat(32), 'AAAA'] }] },
    /:8: secret must be 24/,
  ],
  ['a webhook URL with an unset variable', createWebhookConfig('${NOT_SET}'), /NOT_SET is not set/],
])('the configuration rejects %s', (_, config, message) => {
  expect(() => parseConfigText(stringify(config))).toThrow(message);
});
