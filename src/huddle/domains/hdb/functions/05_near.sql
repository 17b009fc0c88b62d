-- From what people type to points on the map: a home, a landmark, or every landmark of a kind.

-- The address of a postal code that stands alone. Any other text comes back as it is.
CREATE OR REPLACE FUNCTION hdb.postal_address(typed text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    code CONSTANT text := substring(typed FROM '(?i)^\W*(?:singapore|sg|s|postal(?: code)?|postcode)?\W*([0-9]{6})\W*$');
    address CONSTANT text := (SELECT block || ' ' || street_name FROM hdb.addresses WHERE postal = code);
BEGIN
    IF code IS NOT NULL AND address IS NULL THEN
        PERFORM hdb.refuse('The postal code %s is not in the list of HDB blocks. Give the block and street.', code);
    END IF;
    RETURN coalesce(address, typed);
END $$;

CREATE OR REPLACE FUNCTION hdb.block_number(block text) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT substring(block FROM '[0-9]{1,4}')::integer
$$;

-- A block with no resale: one on the map, or else one whose number fits its street. NULL if it is neither.
CREATE OR REPLACE FUNCTION hdb.unsold_home(typed text, typed_block text) RETURNS hdb.home LANGUAGE plpgsql STABLE AS $$
DECLARE
    fitting_numbers CONSTANT integer := 50;
    first_resale_years CONSTANT integer := 94;  -- of 99, after the five that an owner must live there
    alike_years CONSTANT integer := 15;
    given CONSTANT record := hdb.split_address(typed, hdb.block_named(typed_block));
    said CONSTANT text[] := hdb.words(regexp_replace(given.area, '#\s*[0-9]+-[0-9]+|\m(S\(?)?[0-9]{6}\M', '', 'gi'));
    address hdb.addresses;
    area hdb.place;
    beside hdb.buildings;
    is_its_twin boolean;
    is_new boolean;
    if_new date := (SELECT last_month + make_interval(first_resale_years) FROM hdb.coverage);
BEGIN
    SELECT listed.* INTO address FROM (SELECT * FROM hdb.addresses WHERE block = given.block OFFSET 0) AS listed,
                                      hdb.words(street_name) AS words
    WHERE words <@ said AND said <@ words;
    IF address.block IS NULL THEN
        area := hdb.find_area(array_to_string(said, ' '));
        SELECT buildings.* INTO beside FROM hdb.buildings, abs(hdb.block_number(block) - hdb.block_number(given.block)) AS apart
        WHERE street_name = ANY (area.streets) AND apart <= fitting_numbers ORDER BY apart, block <> given.block, block LIMIT 1;
        SELECT * INTO address FROM hdb.addresses WHERE block = given.block AND street_name = beside.street_name;
    ELSE
        SELECT * INTO beside FROM hdb.buildings
        ORDER BY street_name <> address.street_name OR hdb.block_number(block) <> hdb.block_number(given.block),
                 street_name <> address.street_name, spot <-> address.spot LIMIT 1;
    END IF;
    address.street_name := coalesce(address.street_name, beside.street_name);
    IF beside.block IS NULL OR (beside.block, beside.street_name) = (given.block, address.street_name) THEN
        RETURN NULL;
    END IF;
    is_its_twin := hdb.block_number(beside.block) = hdb.block_number(given.block) AND beside.street_name = address.street_name;
    -- Among old blocks, one with no resale may be new or as old as they are, so its lease is unknown.
    is_new := if_new < beside.lease_ends + make_interval(alike_years);
    RETURN (
        ('block', address.street_name, beside.town, ARRAY[address.street_name], given.block, area.respelt IS TRUE)::hdb.place,
        NULL, coalesce(address.spot, beside.spot), address.spot IS NOT NULL,
        CASE WHEN is_its_twin THEN beside.lease_ends WHEN is_new THEN if_new END,
        is_its_twin AND beside.is_terrace,
        ARRAY[concat(format('No resale is on record for block %s %s. ', given.block, address.street_name),
            CASE WHEN address.spot IS NULL THEN format(
                'It has no coordinates either, so check the address. It is taken to stand by block %s. ', beside.block) END,
            CASE WHEN is_its_twin THEN format('Its lease is taken to be that of block %s.', beside.block)
                 WHEN is_new THEN format('It is taken to be newly open to resale, with %s years of lease left.', first_resale_years)
                 ELSE format('Its lease is not known. Block %s %s has %s years left.',
                             beside.block, beside.street_name, hdb.lease_left_today(beside.lease_ends)) END)]
    )::hdb.home;
EXCEPTION WHEN SQLSTATE 'HD001' THEN
    RETURN NULL;
END $$;

-- One place. For a block, the rest of the home is filled in too.
CREATE OR REPLACE FUNCTION hdb.find_home(typed text, typed_block text) RETURNS hdb.home LANGUAGE plpgsql STABLE AS $$
DECLARE
    places hdb.place[];
    home hdb.home;
BEGIN
    typed := hdb.postal_address(typed);
    BEGIN
        places := hdb.find_places(typed, typed_block);
    EXCEPTION WHEN SQLSTATE 'HD001' THEN
        home := hdb.unsold_home(typed, typed_block);
        IF home IS NULL THEN
            RAISE;
        END IF;
        RETURN home;
    END;
    IF cardinality(places) <> 1 THEN
        PERFORM hdb.refuse('The address must name one street, such as "Punggol Walk".');
    END IF;
    SELECT id, spot, is_located, lease_ends, is_terrace
    INTO home.building, home.spot, home.is_located, home.lease_ends, home.is_terrace
    FROM hdb.buildings WHERE street_name = places[1].name AND block = places[1].block;
    home.place := places[1];
    RETURN home;
END $$;

-- The spot of a block, for measuring. It is never a guess.
CREATE OR REPLACE FUNCTION hdb.exact_spot(home hdb.home) RETURNS point LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT home.is_located THEN
        PERFORM hdb.refuse('Block %s %s has no coordinates, so distances from it are not known.%s',
            (home.place).block, (home.place).name, ' These blocks on its street have them: ' || nullif(hdb.listed(ARRAY(
                SELECT block FROM hdb.addresses WHERE street_name = (home.place).name
                ORDER BY abs(hdb.block_number(block) - hdb.block_number((home.place).block)), block LIMIT 4)), '') || '.');
    END IF;
    RETURN home.spot;
END $$;

-- The kind that words such as "any MRT station" name. NULL if they name none.
CREATE OR REPLACE FUNCTION hdb.kind_named(typed text) RETURNS hdb.landmark_kinds LANGUAGE sql STABLE AS $$
    SELECT kinds FROM hdb.landmark_kinds AS kinds
    WHERE (SELECT array_to_string(hdb.words(typed), ' ')) ~ ('^((ANY|A|AN|NEAREST|CLOSEST) )*(' || said || ')$')
$$;

-- A station, school, hawker centre or park by its name. With no word for its kind, a station comes first.
CREATE OR REPLACE FUNCTION hdb.find_landmark(typed text) RETURNS hdb.reach LANGUAGE plpgsql STABLE
SET search_path = hdb, public AS $$
DECLARE
    said CONSTANT text[] := hdb.telling_words(typed);
    hinted CONSTANT text[] := CASE
        WHEN typed ~* '\mlrt\M' THEN '{lrt,mrt}'
        WHEN typed ~* '\m(mrt|station|stn|interchange)\M' THEN '{mrt,lrt}'
        WHEN typed ~* '\m(primary|pri)\M' THEN '{primary school}'
        WHEN typed ~* '\m(school|sch)\M' THEN '{primary school,school}'
        WHEN typed ~* '\m(hawker|food|market)\M' THEN '{hawker centre,market}' END;
    kinds CONSTANT text[] := coalesce(hinted, '{mrt,lrt,primary school,school,hawker centre,market,park,playground}');
    is_an_area CONSTANT boolean := CASE WHEN hinted IS NULL THEN hdb.is_an_area(typed) ELSE false END;
    names text[];
    landmark hdb.landmarks;
BEGIN
    names := ARRAY(
        SELECT DISTINCT name FROM (
            SELECT name, rank() OVER (ORDER BY words <@ said DESC, array_position(kinds, kind)) AS fit
            FROM hdb.landmarks
            WHERE said <> '{}' AND said <@ words AND kind = ANY (kinds)
              -- Part of a name will do, but not for a station: Tampines is not Tampines East.
              AND (words <@ said OR kind NOT IN ('mrt', 'lrt'))
              AND (NOT is_an_area OR words <@ said AND kind IN ('mrt', 'lrt', 'park'))) AS matches
        WHERE fit = 1 ORDER BY name);
    IF names = '{}' AND is_an_area THEN
        PERFORM hdb.refuse('"%s" is an area, not a point. Give it as place, or give near a station, school, block '
                           'or postal code.', btrim(typed));
    ELSIF names = '{}' THEN
        PERFORM hdb.refuse('No station, school, hawker centre or park matches "%s".%s', btrim(typed),
            ' Did you mean: ' || nullif(hdb.listed(ARRAY(
                SELECT name FROM hdb.landmarks, similarity(array_to_string(words, ' '), array_to_string(said, ' ')) AS score
                WHERE score >= 0.3 AND kind = ANY (kinds) GROUP BY name ORDER BY max(score) DESC, name LIMIT 5)), '') || '?');
    ELSIF cardinality(names) > 1 THEN
        PERFORM hdb.refuse('"%s" is ambiguous. Choose from: %s.', btrim(typed), hdb.listed(names));
    END IF;
    SELECT * INTO landmark FROM hdb.landmarks WHERE name = names[1];
    IF landmark.spot IS NULL THEN
        PERFORM hdb.refuse('%s has no coordinates in the data, so distances from it are not known. Give a block '
                           'beside it, or use OneMap.', landmark.name);
    END IF;
    RETURN (landmark.name, ARRAY(SELECT spot FROM hdb.landmarks WHERE name = landmark.name),
            coalesce((SELECT within FROM hdb.landmark_kinds WHERE kind = landmark.kind), 500), ARRAY[
        CASE WHEN is_an_area THEN format('"%s" is read as %s, and not as the area of that name.', btrim(typed), landmark.name) END,
        landmark.name || ' ' || landmark.closed || '.',
        CASE WHEN landmark.exit = 'station point' THEN landmark.name || ' has no exits on record, so its middle is used.' END,
        (SELECT note FROM hdb.landmark_kinds WHERE kind = landmark.kind AND kind IN ('primary school', 'park'))])::hdb.reach;
END $$;

-- One thing to be near, with its default distance.
CREATE OR REPLACE FUNCTION hdb.find_reach(typed text) RETURNS hdb.reach LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted CONSTANT hdb.landmark_kinds := hdb.kind_named(typed);
    at_postal CONSTANT text := (SELECT min(name) FROM hdb.landmarks WHERE postal = btrim(typed) AND words IS NOT NULL
                                  AND NOT EXISTS (SELECT FROM hdb.addresses WHERE postal = btrim(typed)));
    home hdb.home;
BEGIN
    IF wanted.kind IS NOT NULL THEN
        RETURN ('any ' || wanted.label,
                ARRAY(SELECT spot FROM hdb.landmarks WHERE kind = wanted.kind AND spot IS NOT NULL AND closed IS NULL),
                wanted.within, ARRAY[wanted.note, wanted.unlocated])::hdb.reach;
    ELSIF at_postal IS NOT NULL OR typed !~* '^\s*(blk|block)?\W*[0-9]|[0-9]{6}' THEN
        RETURN hdb.find_landmark(coalesce(at_postal, typed));
    END IF;
    home := hdb.find_home(typed, NULL);
    RETURN ((home.place).block || ' ' || (home.place).name, ARRAY[hdb.exact_spot(home)], 500, NULL)::hdb.reach;
END $$;

-- The distances of "500", "1 km" or "500m, 1,000m", in metres.
CREATE OR REPLACE FUNCTION hdb.find_metres(typed text) RETURNS float8[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    item text;
    parts text[];
    metres float8[] := '{}';
BEGIN
    typed := regexp_replace(lower(coalesce(typed, '')), '\m([1-9]),([0-9]{3})(?![0-9])', '\1\2', 'g');
    FOREACH item IN ARRAY regexp_split_to_array(typed, '[,;]| and ') LOOP
        CONTINUE WHEN btrim(item) IN ('', '0', 'none', 'null');
        parts := regexp_match(item, '^\s*([0-9]{1,6}(?:\.[0-9]{1,6})?)\s*(k?)(?:m|(?:ilo)?met(?:re|er)s?)?\s*$');
        metres := metres || parts[1]::float8 * CASE parts[2] WHEN 'k' THEN 1000 ELSE 1 END;
        IF parts IS NULL OR metres[cardinality(metres)] NOT BETWEEN 10 AND 5000 THEN
            PERFORM hdb.refuse('within must be from 10 to 5000 metres, such as 500 or 1 km, not "%s".', btrim(item));
        END IF;
    END LOOP;
    RETURN metres;
END $$;

-- Everything that a flat must be near. Commas and "and" separate them; "or" gives a choice within one.
CREATE OR REPLACE FUNCTION hdb.find_reaches(near text, within text) RETURNS hdb.reach[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    distance CONSTANT text := '\(?(?:within )?\m((?:[0-9.]+ ?km|[0-9]{2,4} ?met(?:re|er)s|[0-9]{1,3}0 ?m))\M\)?(?: (?:of|from)\M)?';
    metres CONSTANT float8[] := hdb.find_metres(within);
    items text[];
    reach hdb.reach;
    reaches hdb.reach[] := '{}';
BEGIN
    -- The comma of "Blk 100, Lorong 1" and the "and" of "Market and Food Centre" separate nothing.
    near := regexp_replace(near, '((?:\mblk|\mblock)\.?\s*[0-9]+[a-z]?|^\s*[0-9]{1,4}[a-z]?)\s*,', '\1 ', 'gi');
    near := regexp_replace(near, '(market|centre) (?:and|&) (?=food|hawker|market)', '\1 ', 'gi');
    items := ARRAY(SELECT item FROM regexp_split_to_table(near, '[,;&]|\sand\s', 'i') AS item
                   WHERE item !~* '^\s*(none|null|n/a)?\s*$');
    IF cardinality(items) > 6 THEN
        PERFORM hdb.refuse('near takes at most 6 places.');
    ELSIF cardinality(metres) NOT IN (0, cardinality(items)) AND (cardinality(metres) > 1 OR items = '{}') THEN
        PERFORM hdb.refuse('within needs one distance, or one for each place in near, which has %s.', cardinality(items)::text);
    END IF;
    FOR i IN 1..cardinality(items) LOOP
        WITH choices AS MATERIALIZED (
            SELECT one.* FROM regexp_split_to_table(regexp_replace(items[i], distance, '', 'i'), '\sor\s|/', 'i') AS choice,
                              hdb.find_reach(regexp_replace(choice, '^\s*near(by| to)?\s', '', 'i')) AS one)
        SELECT string_agg(label, ' or '), ARRAY(SELECT unnest(spots) FROM choices), max(choices.metres),
               ARRAY(SELECT unnest(notes) FROM choices)
        INTO reach FROM choices;
        reach.metres := coalesce((hdb.find_metres(substring(lower(items[i]) FROM distance)))[1], metres[i], metres[1], reach.metres);
        reaches := reaches || reach;
    END LOOP;
    RETURN reaches;
END $$;

-- "Tampines MRT" or "near Admiralty" as a place is something to be near. So is an estate that is given as both.
CREATE OR REPLACE FUNCTION hdb.split_near(INOUT place text, INOUT near text) LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM hdb.check_lengths(place, near);
    IF btrim(near) <> '' AND hdb.telling_words(place) <> '{}' AND hdb.telling_words(place) = hdb.telling_words(near)
       AND NOT EXISTS (SELECT FROM hdb.places WHERE kind = 'town' AND words = hdb.words(place)) THEN
        place := NULL;
    ELSIF place ~* '^\s*near\s|\m(mrt|lrt|station|school|primary)\M' THEN
        -- As places, several are alternatives.
        near := concat_ws(', ', regexp_replace(place, ',|\sand\s', ' or ', 'gi'),
                          CASE WHEN (hdb.kind_named(near)).kind IS DISTINCT FROM 'mrt' OR place !~* '\mmrt\M' THEN near END);
        place := NULL;
    END IF;
END $$;
