import { getErrorMessage, UserError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';

/** Parses `argument` as the service does, so that no number is rounded. */
export function parseJsonArgument(argument: string, argumentName: string): unknown {
  try {
    return parseJson(Buffer.from(argument));
  } catch (error) {
    throw new UserError(`${argumentName}: ${getErrorMessage(error)}`, { cause: error });
  }
}
