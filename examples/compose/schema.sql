create table if not exists scores (player int primary key, points int);
insert into scores select player, 10 * player from generate_series(1, 10) player on conflict do nothing;
