// A worker process of the payment run. It makes one guarded payment for each message, and replies with the result.
import { Gatebook } from 'gatebook';

const { PAYMENT_URL, SPOOL_DIRECTORY } = process.env;
/** By service URL, which changes when an instance is restarted. */
const clients = new Map();

async function requestPayment({ arguments: { amount }, idempotencyKey }) {
  const body = JSON.stringify({ payment: idempotencyKey, amount, pid: process.pid });
  const response = await fetch(PAYMENT_URL, { method: 'POST', body });
  if (response.status === 402) throw new Error('The payment was declined.');
  return response.json();
}

process.on('message', async ({ id, amount, url }) => {
  const gatebook = clients.getOrInsertComputed(
    url,
    () => new Gatebook({ url, spoolDirectory: SPOOL_DIRECTORY, retryForMs: 500 }),
  );
  const result = await gatebook
    .guard({ id, account: 'customer', action: 'pay', arguments: { amount } }, requestPayment)
    .then(
      ({ payment }) => (payment === id ? 'returned' : `wrong result: ${payment}`),
      (error) =>
        error.name === 'AlreadyClaimed' || error.name === 'Refusal' ? `${error.name} ${error.code}` : error.name,
    );
  process.send(result);
});
process.on('disconnect', () => process.exit());
process.send('ready');
