import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext } from 'node:tls';
import {
  parseConnectionString,
  type ConnectionOptions,
} from '@eventstore/db-client/dist/Client/parseConnectionString.js';
import { getErrorMessage, UserError } from '../../../domain/errors.js';

export type ConnectionSettings = ConnectionOptions;

/** Parses GATEBOOK_EVENTSTORE_URL, and checks that the TLS files that it names can be loaded. */
export function parseConnectionSettings(url: string): ConnectionSettings {
  // The parser quotes its input in errors and warnings, so the credentials are parsed apart from the options.
  const [, scheme = '', userInfo = '', rest = ''] = /^([^:]+:\/\/)([^:]+:[^@]+@)?(.*)$/s.exec(url) ?? [];
  let settings: ConnectionSettings;
  try {
    const { defaultCredentials } = parseConnectionString(`${scheme}${userInfo}host`);
    settings = { ...parseConnectionString(scheme + rest), defaultCredentials };
  } catch {
    throw new UserError('GATEBOOK_EVENTSTORE_URL must look like esdb://user:password@host:2113?tlsCAFile=ca.crt.');
  }
  if (!settings.userCertFile !== !settings.userKeyFile)
    throw new UserError('GATEBOOK_EVENTSTORE_URL must set both userCertFile and userKeyFile, or neither.');
  loadSecureContext(settings);
  return settings;
}

/** Returns undefined for `tls=false`. The files are read on every call, so a renewed certificate needs no restart. */
export function loadSecureContext(settings: ConnectionSettings): SecureContext | undefined {
  if (settings.tls === false) return undefined;
  const [ca, cert, key] = (['tlsCAFile', 'userCertFile', 'userKeyFile'] as const).map((option) => {
    const path = settings[option];
    try {
      return path === undefined ? undefined : readFileSync(path);
    } catch (error) {
      throw new UserError(`Failed to load the ${option} of GATEBOOK_EVENTSTORE_URL: ${getErrorMessage(error)}`);
    }
  });
  return createSecureContext({ ca, cert, key });
}
