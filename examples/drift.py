"""Follow a car fleet through the years, and write a page of what changed. Needs `pip install "monge[demo]"`."""

from vega_datasets import local_data

import monge
from monge.comparison import timeline

cars = local_data.cars()
years = cars.pop("Year").dt.year
reference = cars[years <= 1972]

print(monge.compare(reference, cars[years >= 1980], ignore="Name"), end="\n\n")

periods = {f"{first} to {first + 1}": cars[years.between(first, first + 1)] for first in range(1973, 1982, 2)}
results = timeline(reference, periods, ignore="Name")
print(results)
results.save_report("cars.html")
