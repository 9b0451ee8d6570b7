create table if not exists orders (
  id serial primary key,
  item text not null,
  written timestamptz not null default now()
);
