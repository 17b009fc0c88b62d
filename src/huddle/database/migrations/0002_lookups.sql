-- Indexes, and the lookup tables that every load rebuilds. They live in the schema hdb, so that
-- public holds only what an analyst needs.

-- Two indexes serve every tool: each further one slows the load.
CREATE INDEX hdb_sales_by_month ON hdb_combined_resale_flat_prices (month, town);
CREATE INDEX hdb_sales_by_street ON hdb_combined_resale_flat_prices (street_name, month);

CREATE SCHEMA hdb;
CREATE EXTENSION IF NOT EXISTS pg_trgm SCHEMA hdb;
CREATE EXTENSION IF NOT EXISTS fuzzystrmatch SCHEMA hdb;

-- What people write, and what HDB writes for it. A word that means nothing is passed over.
CREATE TABLE hdb.spellings (typed text PRIMARY KEY, meaning text NOT NULL);
INSERT INTO hdb.spellings VALUES
    ('AVENUE', 'AVE'), ('AV', 'AVE'), ('BUKIT', 'BT'), ('BKT', 'BT'), ('CLOSE', 'CL'),
    ('CRESCENT', 'CRES'), ('CENTRE', 'CTR'), ('CENTER', 'CTR'), ('CENTRAL', 'CTRL'),
    ('COMMONWEALTH', 'CWEALTH'), ('DRIVE', 'DR'), ('GARDENS', 'GDNS'), ('GARDEN', 'GDNS'),
    ('HEIGHTS', 'HTS'), ('JALAN', 'JLN'), ('KAMPONG', 'KG'), ('KAMPUNG', 'KG'), ('LN', 'LANE'),
    ('LORONG', 'LOR'), ('MARKET', 'MKT'), ('NORTH', 'NTH'), ('PARK', 'PK'), ('PLACE', 'PL'),
    ('ROAD', 'RD'), ('STREET', 'ST'), ('STR', 'ST'), ('SAINT', 'ST'), ('SOUTH', 'STH'),
    ('TERRACE', 'TER'), ('TANJONG', 'TG'), ('TANJUNG', 'TG'), ('UPPER', 'UPP'),
    ('AMK', 'ANG MO KIO'), ('BB', 'BT BATOK'), ('BM', 'BT MERAH'), ('BP', 'BT PANJANG'),
    ('BPJ', 'BT PANJANG'), ('CBD', 'CTRL'), ('CCK', 'CHOA CHU KANG'), ('HG', 'HOUGANG'),
    ('JE', 'JURONG EAST'), ('JW', 'JURONG WEST'), ('LCK', 'LIM CHU KANG'), ('MP', 'MARINE PARADE'),
    ('PG', 'PUNGGOL'), ('PR', 'PASIR RIS'), ('SK', 'SENGKANG'), ('TAMP', 'TAMPINES'),
    ('TPY', 'TOA PAYOH'), ('WDL', 'WOODLANDS'),
    ('AREA', ''), ('AT', ''), ('ESTATE', ''), ('FLAT', ''), ('FLATS', ''), ('HDB', ''), ('IN', ''),
    ('SG', ''), ('SINGAPORE', ''), ('THE', ''), ('TOWN', '');

-- Estates whose streets cannot be told from their names. Any other estate is found by its name alone.
CREATE TABLE hdb.estates (name text PRIMARY KEY, streets text[] NOT NULL);
INSERT INTO hdb.estates VALUES
    ('ALJUNIED', '{ALJUNIED AVE 2,ALJUNIED CRES,ALJUNIED RD}'),
    ('BIDADARI', '{ALKAFF CRES,BIDADARI PK DR}'),
    ('BUKIT HO SWEE', '{BEO CRES,JLN BT HO SWEE,TAMAN HO SWEE}'),
    ('CHINATOWN', '{CHIN SWEE RD,KRETA AYER RD,NEW MKT RD,SAGO LANE,SMITH ST,UPP CROSS ST}'),
    ('COMMONWEALTH', '{C''WEALTH AVE,C''WEALTH CL,C''WEALTH CRES,C''WEALTH DR}'),
    ('HOLLAND VILLAGE', '{HOLLAND AVE,HOLLAND CL,HOLLAND DR}'),
    ('LITTLE INDIA', '{BUFFALO RD,CHANDER RD,KLANG LANE,ROWELL RD,VEERASAMY RD}'),
    ('MACPHERSON', '{BALAM RD,CIRCUIT RD,MACPHERSON LANE,PAYA LEBAR WAY,PIPIT RD}'),
    ('PINNACLE AT DUXTON', '{CANTONMENT RD}'),
    ('TAMAN JURONG', '{CORPORATION DR,HO CHING RD,HU CHING RD,KANG CHING RD,TAH CHING RD,TAO CHING RD,
        YUAN CHING RD,YUNG AN RD,YUNG HO RD,YUNG KUANG RD,YUNG LOH RD,YUNG PING RD,YUNG SHENG RD}');

CREATE TABLE hdb.coverage (first_month date, last_month date, sales bigint NOT NULL);

CREATE TABLE hdb.blocks (
    town text, street_name text, block text, first_lease smallint, last_lease smallint,
    flat_types text[], first_month date, last_month date, sales bigint
);
CREATE INDEX ON hdb.blocks (block);

-- kind is town, estate or street; a town has no list of streets.
CREATE TABLE hdb.places (kind text, name text, town text, streets text[], words text[], town_words text[]);

-- Every word that can be part of a place's name.
CREATE TABLE hdb.vocabulary (typed text PRIMARY KEY, meaning text NOT NULL);

GRANT USAGE ON SCHEMA hdb TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA hdb TO PUBLIC;

-- "St. George's Ave03" gives {ST,GEORGES,AVE,3}; 308A stays whole.
CREATE FUNCTION hdb.tokens(typed text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    typed := translate(upper(typed), E'\u00a0''’‘`', ' ');
    typed := regexp_replace(typed, '([A-Z]{2})([0-9])|([0-9])([A-Z]{2})', '\1\3 \2\4', 'g');
    typed := regexp_replace(typed, '\m0+([0-9])', '\1', 'g');
    RETURN array_remove(regexp_split_to_array(typed, '[\x01-/:-@[-`{-~]+'), '');
END $$;

CREATE FUNCTION hdb.words(name text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT string_to_array(string_agg(nullif(coalesce(meaning, typed), ''), ' ' ORDER BY position), ' ')
    FROM unnest(hdb.tokens(name)) WITH ORDINALITY AS token (typed, position)
    LEFT JOIN hdb.spellings USING (typed)
$$;

CREATE OR REPLACE FUNCTION hdb_refresh() RETURNS void LANGUAGE plpgsql SET work_mem = '32MB' AS $$
BEGIN
    -- DELETE, because TRUNCATE would hold up questions until the load commits.
    DELETE FROM hdb.blocks;
    DELETE FROM hdb.coverage;
    DELETE FROM hdb.places;
    DELETE FROM hdb.vocabulary;

    INSERT INTO hdb.blocks
    SELECT town, street_name, block, min(lease), max(lease), array_agg(DISTINCT flat_type),
           min(first_month), max(last_month), sum(sales)
    FROM (SELECT town, street_name, block, flat_type, lease_commence_date AS lease,
                 min(month) AS first_month, max(month) AS last_month, count(*) AS sales
          FROM public.hdb_combined_resale_flat_prices GROUP BY 1, 2, 3, 4, 5) AS kinds_of_flat
    GROUP BY 1, 2, 3;

    INSERT INTO hdb.coverage
    SELECT min(first_month), max(last_month), coalesce(sum(sales), 0) FROM hdb.blocks;

    WITH street AS (SELECT DISTINCT town, street_name FROM hdb.blocks),
    place (kind, name, town, streets, spelling) AS (
        -- Either half of KALLANG/WHAMPOA names the town.
        SELECT DISTINCT 'town', town, town, NULL::text[], unnest(string_to_array(town, '/') || town)
        FROM street
        UNION ALL
        SELECT 'estate', name, town, array_agg(street_name ORDER BY street_name), name
        FROM hdb.estates JOIN street ON street_name = ANY (streets) GROUP BY name, town
        UNION ALL
        SELECT 'street', street_name, town, ARRAY[street_name], street_name FROM street
    )
    INSERT INTO hdb.places
    SELECT kind, name, town, streets, hdb.words(spelling), hdb.words(town) FROM place;

    INSERT INTO hdb.vocabulary SELECT typed, meaning FROM hdb.spellings;
    INSERT INTO hdb.vocabulary
    SELECT word, word FROM hdb.places, unnest(words) AS word ON CONFLICT DO NOTHING;
    -- Names run together: ANGMOKIO, TIONGBAHRU.
    INSERT INTO hdb.vocabulary
    SELECT array_to_string(opening, ''), array_to_string(hdb.words(array_to_string(opening, ' ')), ' ')
    FROM (SELECT (hdb.tokens(name))[1:CASE kind WHEN 'street' THEN 2 ELSE 9 END] AS opening
          FROM hdb.places) AS names
    WHERE array_to_string(opening, '') ~ '^[A-Z]+$' AND NOT opening && '{RD,ST,DR,CL,PL,PK,AVE}'
    ON CONFLICT DO NOTHING;

    ANALYZE hdb.blocks, hdb.coverage, hdb.places, hdb.vocabulary;
END $$;

SELECT hdb_refresh();
