# One rule of the airline's policy: a reservation is paid with at most one travel certificate.
policies:
  book_reservation:
    rules:
      - name: one-certificate
        check: size(arguments.payment_methods.filter(method, method.payment_id.startsWith('certificate_'))) <= 1
        reason: A reservation can use at most one travel certificate
