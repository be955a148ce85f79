# The agent gives a name. This statement, which it never sees, gives the id and the facts.
lookup:
  database: ${CRM_DATABASE_URL}
  statement: |
    select d.id, d.name, d.value,
           d.custom_fields->>'seats' as seats,
           d.custom_fields->>'consumed_percent' as consumed_percent,
           d.custom_fields->>'certificates' as certificates,
           d.custom_fields->>'outage_days' as outage_days
    from deals d
    where d.name ilike '%' || {{ai:account}} || '%' or d.id::text = {{ai:account}}

policies:
  '*':
    rules:
      - name: known-action
        check: action in ['issue_refund', 'extend_access']
        reason: The desk only issues refunds and extends access
  issue_refund:
    rules:
      - name: positive-amount
        check: arguments.amount > 0
        reason: The amount must be positive
        override: never
      - name: monthly-limit
        check: history.count('30d') < 3
        reason: An account gets at most three refunds a month
        override: never
      - name: consumption
        check: facts.consumed_percent <= 50
        reason: No cash refund once more than 50% is consumed
      - name: certificates
        check: facts.certificates == 0
        reason: No cash refund once a certificate is issued
      - name: outage-remedy
        check: facts.outage_days == 0
        reason: An outage is made good with more access, not with cash
    approve:
      - name: small-refund
        when: arguments.amount <= 50000
    approvers:
      - when: arguments.amount > 50000
      - { when: arguments.amount > 200000, count: 2, groups: [finance] }
    expires: 24h
  extend_access:
    requires: [review]
    expires: 24h
    rules:
      - name: extension-limit
        check: arguments.days > 0 && arguments.days <= facts.outage_days * 5
        reason: An extension is at most five days for each day of outage

note:
  database: ${CRM_DATABASE_URL}
  statement: update deals set note = {{note}} where id = {{account}}
