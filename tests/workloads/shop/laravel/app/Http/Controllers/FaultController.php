<?php

namespace App\Http\Controllers;

use App\Models\Product;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Http;

class FaultController
{
    public function nPlusOne($id)
    {
        $products = Product::limit(40)->get();
        foreach ($products as $product) {
            $product->stars = $product->reviews()->avg('stars'); // fault: n-plus-one
        }
        return view('products.list', ['products' => $products]);
    }

    public function slowQuery($id)
    {
        $delay = self::delay(80);
        DB::select("select name, $delay from products where id = $id and name <> 'hunter2-literal'"); // fault: slow-query
        return self::page($id);
    }

    public function slowRemote($id)
    {
        Http::get(getenv('SHOP_REMOTE') . "/rates/$id?ms=60&key=hunter2-query")->throw(); // fault: slow-remote
        return self::page($id);
    }

    public function sessionLock($id)
    {
        session_start(); // fault: session-lock
        usleep(40000);
        return self::page($id);
    }

    public function hotLoop($id)
    {
        for ($i = $sum = 0; $i < 8000000; $i++) { $sum = ($sum * 31 + $i) % 1009; } // fault: hot-loop
        return self::page($id);
    }

    public function slowTemplate($id)
    {
        return view('products.table', ['product' => Product::findOrFail($id)]);
    }

    public function outlier($id)
    {
        if ($id % 25 === 0) {
            DB::select('select ' . self::delay(400) . ' as recount'); // fault: outlier
        }
        return self::page($id);
    }

    private static function page($id)
    {
        return view('products.show', ['product' => Product::findOrFail($id % 200 + 1)]);
    }

    private static function delay(int $ms): string
    {
        return getenv('SHOP_DRIVER') === 'mysql' ? "sleep($ms / 1000)"
            : "(select sum(a.stars * b.stars) from reviews a, reviews b where a.id <= $ms * 2)";
    }
}
