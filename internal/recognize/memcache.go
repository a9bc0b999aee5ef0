package recognize

var memcacheTexts = []text{
	{is: "memcache: cache miss", class: Permanent},
	{is: "malformed: key is too long or contains invalid characters", class: Permanent},
}
