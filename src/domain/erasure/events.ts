import { IsArray, IsOptional, IsString } from 'class-validator';
import { defineServiceEvent } from '../events/define-event.js';
import { ERASURES_SUBJECT } from '../record/subjects.js';
import { Description, IsWholeNumber } from '../validation/constraints.js';

class DataErased {
  @IsString() reason!: string;
  @IsOptional() @IsArray() @IsString({ each: true }) @Description('Stores that kept a copy') retainedIn?: string[];
  @IsArray() @IsWholeNumber({ each: true }) seqs!: number[];
}

export const erasureEvents = {
  'data.erased': defineServiceEvent({
    description: 'The content of some records was erased',
    data: DataErased,
    getSubject: () => ERASURES_SUBJECT,
  }),
};
