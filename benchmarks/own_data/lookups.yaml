# A lookup for each gold query that gold.py draws, under the question's position in sql-eval's files.
# A model wrote them with the gold query in view, so they show what a lookup can say, not what a model will.
# `links` are those that `connect` does not find, and a user would add. `cannot` says why there is no lookup.
6: {measures: count(author) AS n, by: domain.name, where: has(domain_author), order: n DESC, limit: 5}
7: {by: publication.title, order: publication.reference_num DESC, limit: 3}
19: {measures: count(publication), where: journal.name ILIKE 'J%'}
26: {measures: avg(student.predicted_graduation_semester - student.admit_term)}
31: {measures: avg(course.clarity_score), by: course.course_offering.offering_instructor.instructor.name,
  where: instructor.instructor_id IS NOT NULL}
33: {measures: count(course), by: course.department}
36: {by: "course_tags_count.course_id, course_tags_count.participation", order: participation DESC}
37: {measures: sum(course.num_enrolled), by: course.name}
40: {measures: sum(course.num_enrolled) FILTER (WHERE has_exams) / sum(course.num_enrolled) FILTER (WHERE NOT has_exams)}
43: {by: "course.course_id, course.helpfulness_score / course.clarity_score"}
50: {by: "student.firstname, student.lastname", where: student.minor IS NOT NULL, order: student.lastname}
70: {by: aircraft.range_miles / aircraft.pay_load}
72: {by: "aircraft.aircraft_code, aircraft.capacity / aircraft.range_miles"}
77: {by: DISTINCT airline.airline_name, where: flight.from_airport = 'LAX' AND flight.to_airport = 'ORD'}
80: {by: airport.state_code, where: airport.airport_name ILIKE '%Orlando International Airport%'}
87: {measures: count(DISTINCT river.river_name), by: river.country_name}
88: {measures: count(mountain), by: mountain.country_name}
90: {by: "state.state_name, state.density", order: state.density DESC}
93: {by: "river.river_name, river.length", order: river.length DESC}
100: {cannot: It matches two tables on a column that is a key of neither.}
116: {by: restaurant.name, where: food_type ILIKE '%Italian%' OR city_name ILIKE '%New York%', order: name}
122: {measures: count(restaurant) FILTER (WHERE rating > 4) / count(restaurant) FILTER (WHERE rating < 4),
  where: restaurant.city_name = 'New York'}
126: {measures: avg(restaurant.rating), by: location.city_name, where: restaurant.food_type ILIKE '%mexican%'}
129: {measures: count(restaurant), by: geographic.region}
130: {by: DISTINCT restaurant.city_name, where: restaurant.rating = overall(max(restaurant.rating))}
135: {measures: count(paper), by: paper.year, order: paper.year}
141: {measures: count(paperkeyphrase), by: paperkeyphrase.paperid, order: paperid}
146: {measures: count(paper) FILTER (WHERE numcitedby > 1) / count(paper) FILTER (WHERE numcitedby < 2)}
154: {measures: count(cite), by: cite.citedpaperid,
  where: cite.citedpaperid.paperdataset.dataset.datasetname ILIKE '%COVID-19 Research%'}
157: {measures: count(paper), where: paper.year = 2020 AND journal.journalname ILIKE '%nature%'}
170: {measures: avg(review.rating), by: business.name, where: business.city ILIKE '%New York%'}
172: {by: "business.name, business.review_count", order: business.review_count DESC, limit: 3}
177:
  measures: >-
    sum(checkin.count) FILTER (WHERE checkin.day IN ('Saturday', 'Sunday'))
    / sum(checkin.count) FILTER (WHERE checkin.day NOT IN ('Saturday', 'Sunday'))
  where: business.name ILIKE '%Mark’s Bistro%'
179: {measures: count(review) FILTER (WHERE review.rating > 3) / count(review) FILTER (WHERE review.rating < 3),
  by: category.category_name}
180: {measures: count(review), by: users.name, where: neighbourhood.neighbourhood_name ILIKE '%Downtown%'}
182: {measures: sum_each(business.review_count), by: category.category_name}
184: {measures: avg(review.rating) AS rating, by: category.category_name, order: rating DESC, limit: 2}
190: {measures: count(sbtransaction) AS n, by: "sbcustomer.sbcustid, sbcustomer.sbcustname",
  where: sbtxtype = 'sell', period: 2023-04-01 of sbtransaction.sbtxdatetime, order: n DESC, limit: 1}
200:
  measures: avg(user_setting_snapshot.tx_limit_daily), avg(user_setting_snapshot.tx_limit_monthly)
  where: snapshot_date = overall(min(snapshot_date) FILTER (WHERE during(snapshot_date, '2023')))
206: {measures: count(payments_made),
  where: "vendor_name = 'Utility Company' AND EXTRACT(DOW FROM payments_made.payment_date) IN (0, 6)"}
212: {measures: "count(sbtransaction), sum(sbtransaction.sbtxamount) AS total", by: sbticker.sbtickersymbol,
  order: total DESC, limit: 10}
213: {measures: count(sbtransaction) AS n, by: "sbcustomer.sbcuststate, sbticker.sbtickertype", order: n DESC, limit: 5}
217: {measures: count(sbcustomer) AS n, by: sbcustomer.sbcustcountry, order: n DESC, limit: 5}
224: {by: customers.id, where: has(sales)}
225: {by: salespersons.id, where: payments_received.payment_method = 'cash'}
231: {measures: "count(DISTINCT treatments.patient_id), avg(outcomes.day100_pasi_score) AS score",
  by: patients.ins_type, where: outcomes.outcome_id IS NOT NULL, period: 2022 of treatments.end_dt, order: score,
  limit: 5}
235: {by: "patients.patient_id, patients.first_name, patients.last_name", where: has(outcomes)}
239: {by: "drugs.drug_id, drugs.drug_name", where: NOT has(treatments)}
244: {by: merchants.mid, where: merchants.wallet_transactions_daily.receiver_type = 1,
  links: {wallet_transactions_daily.receiver_id: merchants.mid}}
245: {by: DISTINCT notifications.user_id, where: notifications.type = 'transaction'}
247: {measures: count(user_sessions) AS n, by: user_sessions.device_type, order: n DESC, limit: 2}
251: {measures: count(sbtransaction) AS n, by: sbticker.sbtickersymbol, where: sbtxtype = 'buy',
  period: since last 10 days of sbtransaction.sbtxdatetime, order: n DESC, limit: 2}
264: {measures: "share(count(sbcustomer), sbcustomer.sbcuststatus = 'active')", by: sbcustomer.sbcustcountry,
  where: has(sbtransaction), period: 2022 of sbcustomer.sbcustjoindate}
268: {measures: sum(sales.sale_price) AS total, by: "salespersons.id, salespersons.first_name, salespersons.last_name",
  order: total DESC, limit: 5}
271: {measures: "sum(payments_received.payment_amount) AS paid, change(paid)", by: month(payments_received.payment_date)}
276: {measures: avg(sales.sale_price), by: "cars.make, cars.model, cars.year, cars.color, cars.vin_number",
  where: cars.make ILIKE '%ford%' OR cars.model ILIKE '%mustang%'}
293: {by: "doctors.first_name, doctors.last_name, doctors.specialty",
  where: first_name ILIKE 'J%' OR last_name ILIKE '%son%'}
294: {measures: count(patients), where: gender = 'Female' AND ins_type = 'private'}
312: {measures: count(DISTINCT wallet_transactions_daily.coupon_id) / count(wallet_transactions_daily),
  by: wallet_transactions_daily.receiver_id.name,
  where: wallet_transactions_daily.status = 'success' AND wallet_transactions_daily.receiver_id.mid IS NOT NULL,
  links: {wallet_transactions_daily.receiver_id: merchants.mid}}
313: {measures: count(wallet_transactions_daily) FILTER (WHERE status = 'success') / count(wallet_transactions_daily),
  period: last month of wallet_transactions_daily.created_at}
