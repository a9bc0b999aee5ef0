package recognize

// gormTexts are ordinary English that anybody might use, so they count only whole.
var gormTexts = []text{
	{is: "record not found", class: Permanent},
	{is: "WHERE conditions required", class: Permanent},

	// With TranslateError, these may stand in place of the server's answer.
	{is: "duplicated key not allowed", class: Permanent, flags: notCommitted},
	{is: "violates foreign key constraint", class: Permanent, flags: notCommitted},
	{is: "violates check constraint", class: Permanent, flags: notCommitted},
}
