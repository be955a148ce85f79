import { Body, Controller, Post } from '@nestjs/common';
import { ArrayMaxSize, ArrayMinSize, IsArray, IsIn, IsOptional } from 'class-validator';
import type { Principal } from '../../domain/access/roles.js';
import { MISSING_CHOICES, type MissingChoice } from '../../domain/accounts/account-import.js';
import { MAX_REQUEST_EVENTS } from '../../domain/limits.js';
import type { Replies } from '../../domain/replies.js';
import { Description } from '../../domain/validation/constraints.js';
import { CurrentPrincipal, Endpoint } from '../../infrastructure/http/endpoint.js';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { importAccounts } from './account-import.js';

class ImportAccountsDto {
  @IsArray()
  @ArrayMinSize(1)
  @ArrayMaxSize(MAX_REQUEST_EVENTS)
  @Description('`{id, name, aliases?, facts?, emptyFacts?}` objects. `emptyFacts` names the facts to remove')
  items!: unknown[];

  @IsOptional()
  @IsIn(MISSING_CHOICES)
  @Description('For recorded facts and aliases that an item omits. Default: the request is rejected')
  missing?: MissingChoice;
}

@Controller('v1/accounts')
export class AccountImportController {
  constructor(private readonly ledger: LedgerRuntime) {}

  @Post('import')
  @Endpoint('Record new and changed accounts, without implicitly removing a fact', {
    roles: ['registrar'],
    reply: 'AccountsRecorded',
  })
  async importAccounts(
    @CurrentPrincipal() principal: Principal,
    @Body() { items, missing }: ImportAccountsDto,
  ): Promise<Replies['AccountsRecorded']> {
    const recorded = await importAccounts(this.ledger, principal, items, missing);
    return { recorded, unchanged: items.length - recorded };
  }
}
