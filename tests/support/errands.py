"""Model-written errands for the playbook stand-in."""

from dataclasses import replace

from tests.support.playbook import Errand, Part

BISHAN_MEDIAN = Part(
    "sql",
    "Get the Bishan 4-room median.",
    "price-stats",
    {"place": "Bishan", "flat_type": "4-room"},
    r'"median_price":(\d+)',
    "The median price of a 4-room flat in Bishan is ${}.",
)
HOUSE_PRICE = Part(
    "web",
    "Find the average house price.",
    "extract_info",
    {"url": "https://homes.example/prices", "aspect": "price"},
    r"house price is \$([\d,]+) this",
    "An average house costs ${} (https://homes.example/prices).",
)
NEAREST_MRT = Part(
    "amenities",
    "Find the MRT near Bishan.",
    "search_hdb_amenities",
    {"query": "MRT near Bishan"},
    r"station is (\d+) m",
    "The nearest MRT station is a walk of {} m.",
)

BISHAN = Errand("Show me the median resale price of 4-room flats in Bishan.", (BISHAN_MEDIAN,))
HOUSE = Errand("What does an average house cost?", (HOUSE_PRICE,))
THREE_THINGS = Errand(
    "Give me Bishan's 4-room median, its nearest MRT, and the price of a house.",
    (BISHAN_MEDIAN, NEAREST_MRT, HOUSE_PRICE),
)
GREETING = Errand("Hello there!", closing="Hello! Ask me about HDB resale flats.")

REVERSAL = Part(
    "python",
    "Reverse 'huddle'.",
    "run_python",
    {"code": "'huddle'[::-1]"},
    r"\b(eldduh)\b",
    "Backwards it reads {}, letter for letter.",
)
SEARCHED_PRICE = replace(
    HOUSE_PRICE,
    task="Search for the house price.",
    tool="web_search",
    arguments={"query": "average house price"},
)
UPLIFT = Part(
    "python",
    "Add 2% to the price.",
    "run_python",
    lambda price: {"code": f"print(round({price.replace(',', '')} * 1.02))"},
    r"\b(420546)\b",
    "With 2% on top it comes to ${} in all.",
    needs=(SEARCHED_PRICE,),
)
TEMPERATURE = Part(
    "web",
    "Find Oslo's temperature.",
    "web_search",
    {"query": "Oslo temperature"},
    r"Oslo is (\d+) degrees",
    "It is {} degrees there.",
)
PRODUCT = Part(
    "symbolic",
    "Multiply the temperature by 234,567,821.",
    "calculator",
    lambda degrees: {"expression": f"{degrees} * 234567821"},
    r"\b(3987652957)\b",
    "The product is {} exactly.",
    needs=(TEMPERATURE,),
)

REVERSE = Errand("Reverse the string 'huddle' in Python.", (REVERSAL,))
PRICE_PLUS_TWO = Errand("Search the average house price, then compute it plus 2%.", (SEARCHED_PRICE, UPLIFT))
TEMPERATURE_TIMES = Errand(
    "Search the temperature in Oslo, then multiply it by 234,567,821.", (TEMPERATURE, PRODUCT)
)

BERLIN_SKY = Part(
    "weather",
    "Get Berlin's weather.",
    "get_weather",
    {"location": "Berlin"},
    r"(?i)(clear sky|thunderstorm)",
    "Berlin has this for its weather: {} today.",
)
WEATHER = Errand("What is the weather like in Berlin?", (BERLIN_SKY,))

PUNGGOL_ROWS = Part(
    "sql",
    "Get Punggol's medians by year.",
    "price-stats",
    {"place": "Punggol", "flat_type": "4-room", "from_month": "2021", "group_by": "year"},
    r'"table":"(t\w+)"',
    "The yearly medians are in table {}, as asked.",
)
PUNGGOL_LINE = Part(
    "chart",
    "Draw the medians.",
    "draw_chart",
    lambda table: {
        "kind": "line",
        "title": "Punggol 4-room",
        "table": table,
        "x": "year",
        "y": "median_price",
    },
    r"will be (attached)",
    "The picture that you wanted is {} below.",
    needs=(PUNGGOL_ROWS,),
)
PUNGGOL_CHART = Errand("Chart 4-room prices in Punggol by year since 2021.", (PUNGGOL_ROWS, PUNGGOL_LINE))

ERRANDS = (
    PUNGGOL_CHART,
    WEATHER,
    BISHAN,
    HOUSE,
    THREE_THINGS,
    GREETING,
    REVERSE,
    PRICE_PLUS_TWO,
    TEMPERATURE_TIMES,
)


def errand_for(graph):
    """An errand that this graph can do."""
    return WEATHER if graph == "concierge" else HOUSE
