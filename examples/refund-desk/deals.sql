-- Ninety invented deals. As in many CRMs, the custom fields hold their numbers as text.
create table deals (id integer primary key, name text not null, value numeric not null, custom_fields jsonb not null, note text);

insert into deals
select id,
       (array['Alder', 'Basalt', 'Cirrus', 'Dune', 'Ember', 'Fjord', 'Garnet', 'Harbor', 'Indigo', 'Juniper'])[id % 10 + 1]
         || ' ' || (array['Labs', 'Foods', 'Works', 'Health', 'Freight', 'Media', 'Schools', 'Energy', 'Retail'])[id / 10 % 9 + 1],
       10000 + id * 1500,
       jsonb_build_object('seats', (id % 25 + 1)::text, 'consumed_percent', (id * 7 % 100)::text,
                          'certificates', (id % 4)::text, 'outage_days', '0')
from generate_series(1, 90) as id;

update deals
set name = 'Nimbus Corp', value = 120000,
    custom_fields = '{"seats": "10", "consumed_percent": "57", "certificates": "3", "outage_days": "6"}'
where id = 57;
