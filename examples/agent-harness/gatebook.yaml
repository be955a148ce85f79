# Twelve gates for an agent that writes quotes, emails and reports. Nothing leaves except as a deliver:… task.
gates:
  - name: standing-rules
    file: rules/standing.md
    contains: '^- \S'
    hint: The agent must not run without its standing rules.

  - name: task-context
    file: 'tasks/{id}.md'
    contains: ['^Goal: \S', '^For: \S']
    hint: Write down the goal and the reader before you begin.

  - name: skill-file
    exists: 'skills/{type}.md'
    hint: Each type of task needs a skill file.

  - name: quoting-format
    run: node verify/quoting-format.js
    tasks: [quote]
    hint: See skills/quote.md.

  - name: two-hour-timeout
    maxAge: 2h
    hint: The task has run for too long. Hand it to a person.

  - name: provenance-marker
    contains: 'Generated-by"?: "?\w'
    tasks: [quote, email, report]
    hint: 'Add a line such as "Generated-by: sales-agent".'

  - name: golden-set-regression
    file: golden/latest.json
    baseline: golden/baseline.json
    field: passRate
    hint: The last change made known cases worse. Undo it, or fix them.

  - name: structured-output
    schema: schemas/report.json
    tasks: [report]

  - name: email-draft-quality
    run: node verify/email-draft.js
    tasks: [email]
    hint: See skills/email.md.

  - name: audit-failures
    failures: 30m
    hint: 'Look at them with: gatebook failures'

  - name: quote-validation-present
    file: 'validations/{id}.md'
    contains: '^Prices checked against: \S'
    tasks: [quote]
    hint: Check the prices against the price list, and write down which one.

  - name: entry-convergence
    passed: quote
    tasks: [deliver]
    release: never
    hint: Only the very file that passed the quote's gates may be delivered.
