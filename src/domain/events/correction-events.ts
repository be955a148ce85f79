import { IsObject, IsOptional } from 'class-validator';
import type { JsonObject } from '../json.js';
import { createSubject } from '../record/subjects.js';
import { Description, IsNotBlank, IsReference, IsWholeNumber } from '../validation/constraints.js';
import { defineEvent } from './define-event.js';

class EventCorrected {
  @IsWholeNumber() @Description('The seq of the event to correct') seq!: number;
  @IsNotBlank() reason!: string;
  @IsOptional() @IsObject() @Description('The corrected data of that event') data?: JsonObject;
  @IsOptional() @IsReference() @Description('The corrected account of that event') account?: string;
}

export const correctionEvents = {
  'event.corrected': defineEvent({
    description: 'Records a correction of an earlier event. Statuses, gaps and permissions do not change',
    data: EventCorrected,
    outline: ['seq'],
    role: 'original',
    inheritsAccount: true,
    getSubject: (outline) => createSubject('event', outline.seq),
  }),
};
