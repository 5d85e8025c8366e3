select opened_at::date as day, count(*) as tickets
from bronze.tickets
where priority = $priority
group by day
