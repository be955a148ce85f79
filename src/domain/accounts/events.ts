import { ArrayMaxSize, IsArray, IsObject, IsOptional } from 'class-validator';
import { defineEvent } from '../events/define-event.js';
import type { JsonObject } from '../json.js';
import { createOptionalSubject } from '../record/subjects.js';
import { Description, IsShortText } from '../validation/constraints.js';

export const MAX_NAME_LENGTH = 1000;
export const MAX_ALIASES = 100;

export class AccountRecorded {
  @IsShortText(MAX_NAME_LENGTH) name!: string;
  @IsOptional()
  @IsArray()
  @ArrayMaxSize(MAX_ALIASES)
  @IsShortText(MAX_NAME_LENGTH, { each: true })
  @Description('Other names that a lookup matches')
  aliases?: string[];
  @IsOptional() @IsObject() @Description('Account data from the system of record') facts?: JsonObject;
}

export const accountEvents = {
  'account.recorded': defineEvent({
    description: "Creates or replaces the envelope's account",
    data: AccountRecorded,
    role: 'registrar',
    requiredEnvelopeField: 'account',
    getSubject: (_, account) => createOptionalSubject('account', account),
    validateFields: (_, account) => (account?.trim() ? undefined : ['account', 'must not be blank']),
  }),
};
