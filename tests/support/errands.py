"""Model-written errands for the playbook stand-in."""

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

ERRANDS = (BISHAN, HOUSE, THREE_THINGS, GREETING)


def errand_for(graph):
    """An errand that this graph can do."""
    return HOUSE
