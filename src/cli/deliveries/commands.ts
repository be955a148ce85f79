import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

const handlers = importLazily(() => import('./deliveries.handler.js'));

export function addDeliveryCommands(program: Command): void {
  const deliveries = program.command('deliveries').description('inspect and resend undelivered notes and webhooks');
  addCommand(deliveries, 'list', 'list the dead letters and the pending deliveries', { isDefault: true })
    .option('--target <name>', 'only deliveries to this target')
    .action(handlers.handleDeliveriesList);
  addSelectionOptions(addCommand(deliveries, 'resend [seq]', 'send the dead letters of the event at seq again')).action(
    handlers.handleDeliveriesResend,
  );
  addSelectionOptions(addCommand(deliveries, 'discard [seq]', 'remove the dead letters of the event at seq')).action(
    handlers.handleDeliveriesDiscard,
  );
}

function addSelectionOptions(command: Command): Command {
  return command
    .option('--all', 'select the dead letters of all events')
    .option('--target <name>', 'only dead letters for this target')
    .option('--topic <topic>', 'only dead letters of this type, such as note or gap');
}
